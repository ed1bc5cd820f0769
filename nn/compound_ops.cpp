#include "nn/compound_ops.h"

#include "kernels/runtime/device.h"

namespace nvc {
namespace {

// In tensors as large as the node's own channels.
constexpr int kDepthConvTemporaries = 8;

// Hands out weights and float temporaries in order, and queues the steps.
class Steps {
 public:
  Steps(const CompoundRun& run, const Concatenation& extra)
      : run_(run), scratch_(run.scratch), own_(run.output) {
    if (!extra.tensor) return;
    const TensorView& joined = run.tensors[*extra.tensor];
    own_.channels -= joined.channels;
    first_channel_ = extra.in_front ? joined.channels : 0;
    mix({joined, run.output, extra.in_front ? 0 : own_.channels});
  }

  // The output's grid, with the channels that the operation itself makes.
  [[nodiscard]] const TensorView& own() const { return own_; }
  const float* next_vector() { return run_.weights.vectors[vectors_++]; }

  TensorView temporary(TensorView shape, int times = 1) {
    shape = {scratch_, shape.width, shape.height, shape.channels * times, Element::kFloat};
    scratch_ += shape.size() * sizeof(float);
    return shape;
  }

  // With the next matrix. A finer output has its own rows for each phase.
  void linear(const TensorView& input, const float* bias, const TensorView& addend, const TensorView& output,
              Sampling sampling = Sampling::kSame) {
    run_.kernels.network.linear(run_.queue,
                                {.inputs = {{input, sampling, false, run_.weights.matrices[matrices_++]}},
                                 .input_count = 1,
                                 .phases = sampling == Sampling::kSame ? 1 : 4,
                                 .bias = bias,
                                 .addend = addend,
                                 .output = output});
  }

  void mix(const MixArgs& args) const { run_.kernels.mix(run_.queue, args); }

  void finish(const TensorView& result, const TensorView& addend = {}, const float* steps = nullptr) const {
    mix({result, run_.output, first_channel_, addend, false, steps});
  }

 private:
  const CompoundRun& run_;
  std::byte* scratch_;
  TensorView own_;
  int first_channel_ = 0;
  std::size_t matrices_ = 0;
  std::size_t vectors_ = 0;
};

std::vector<CompoundPart> depth_conv_parts(const DepthConvOp& op, int inputs, int channels) {
  std::vector<CompoundPart> parts;
  const auto add_layer = [&](const std::string& name, int rows, int depth) {
    parts.insert(parts.end(), {{name, rows, depth}, {name + ".bias", rows}});
  };
  if (op.adapts(inputs, channels)) add_layer("adaptor", channels, inputs);
  add_layer("mix_in", channels, channels);
  parts.insert(parts.end(), {{"depthwise.weights", 9 * channels}, {"depthwise.bias", channels}});
  add_layer("mix_out", channels, channels);
  add_layer("expand0", 2 * channels, channels);
  add_layer("expand1", 2 * channels, channels);
  add_layer("project", channels, 2 * channels);
  if (op.stepped) parts.push_back({"steps", channels});
  return parts;
}

}  // namespace

std::vector<CompoundPart> compound_parts(const Graph& graph, const Node& node) {
  if (const auto* op = std::get_if<DepthConvOp>(&node.op))
    return depth_conv_parts(*op, graph.tensors[op->input].channels, graph.own_channels(node, op->extra));
  if (const auto* block = std::get_if<BlockOp>(&node.op); block != nullptr && block->is_depth_conv) {
    const int channels = graph.tensors[node.output].channels;
    return {{"mix_in", channels, channels}, {"mix_in.bias", channels}, {"mix_out", channels, channels}};
  }
  const auto* op = std::get_if<SubpelConvOp>(&node.op);
  if (op == nullptr) return {};
  const int rows = 4 * graph.own_channels(node, op->extra);
  std::vector<CompoundPart> parts = {{"bias", rows}};
  for (int tap = 0; tap < op->kernel * op->kernel; ++tap)
    parts.push_back({std::to_string(tap), rows, graph.tensors[op->input].channels});
  return parts;
}

std::size_t compound_scratch_bytes(const Graph& graph, const Node& node, int width, int height) {
  const std::ptrdiff_t output = graph.tensors[node.output].shape(width, height).size();
  if (std::holds_alternative<DepthConvOp>(node.op)) return sizeof(float) * kDepthConvTemporaries * output;
  if (const auto* block = std::get_if<BlockOp>(&node.op))
    return block->is_depth_conv ? sizeof(Bf16) * output : 0;
  const auto* op = std::get_if<SubpelConvOp>(&node.op);
  if (op == nullptr || op->is_one_product()) return 0;
  return sizeof(float) *
         (2 * output + graph.tensors[op->input].shape(width, height).size() + row_offset(4, kMaxChannels));
}

void run_compound(const CompoundRun& run, const BlockOp& op) {
  const NodeWeights& weights = run.weights;
  BlockArgs args{run.tensors[op.input], run.output,   op.groups,          weights.depthwise,
                 weights.matrices[0],   weights.bias, weights.matrices[1]};
  if (op.is_depth_conv) {
    args.mixed = run.output;
    args.mixed.data = run.scratch;
    args.mix_out = weights.matrices[3];
    run.kernels.network.linear(run.queue, {.inputs = {{.tensor = args.input, .matrix = weights.matrices[2]}},
                                           .input_count = 1,
                                           .bias = weights.vectors[0],
                                           .output = args.mixed});
  }
  run.kernels.network.block(run.queue, args);
}

void run_compound(const CompoundRun& run, const DepthConvOp& op) {
  Steps steps(run, op.extra);
  const TensorView& own = steps.own();
  TensorView x = run.tensors[op.input];
  if (op.adapts(x.channels, own.channels)) {
    const TensorView adapted = steps.temporary(own);
    steps.linear(x, steps.next_vector(), {}, adapted);
    x = adapted;
  }
  const TensorView u = steps.temporary(own);
  const TensorView first_half = steps.temporary(own, 2);
  const TensorView second_half = steps.temporary(own, 2);
  const TensorView hidden = steps.temporary(own, 2);
  TensorView spare = first_half;
  spare.channels = own.channels;

  steps.linear(x, steps.next_vector(), {}, spare);
  steps.mix({.input = spare, .output = u, .activates = true});
  steps.mix({.input = u, .output = spare, .taps = steps.next_vector(), .bias = steps.next_vector()});
  steps.linear(spare, steps.next_vector(), x, u);

  for (const TensorView& half : {first_half, second_half}) steps.linear(u, steps.next_vector(), {}, half);
  steps.mix({.input = first_half, .output = hidden, .addend = second_half, .activates = true});
  steps.linear(hidden, steps.next_vector(), u, spare);
  steps.finish(spare, op.shortcut ? x : TensorView{}, op.stepped ? steps.next_vector() : nullptr);
}

void run_compound(const CompoundRun& run, const SubpelConvOp& op) {
  Steps steps(run, op.extra);
  const TensorView& input = run.tensors[op.input];
  if (op.is_one_product()) return steps.linear(input, steps.next_vector(), {}, run.output, Sampling::kParent);
  const TensorView shifted = steps.temporary(input);
  const TensorView zeros = steps.temporary({nullptr, 1, 1, steps.own().channels}, 4);
  run.queue.zero(zeros.data, zeros.size() * sizeof(float));
  TensorView total = steps.temporary(steps.own());
  TensorView next = steps.temporary(steps.own());
  for (int tap = 0; tap < op.kernel * op.kernel; ++tap) {
    const int right = tap % op.kernel - op.kernel / 2;
    const int down = tap / op.kernel - op.kernel / 2;
    const bool centred = right == 0 && down == 0;
    if (!centred) steps.mix({.input = input, .output = shifted, .shift_x = right, .shift_y = down});
    steps.linear(centred ? input : shifted, tap == 0 ? steps.next_vector() : zeros.floats(),
                 tap == 0 ? TensorView{} : total, next, Sampling::kParent);
    std::swap(total, next);
  }
  steps.finish(total);
}

}  // namespace nvc
