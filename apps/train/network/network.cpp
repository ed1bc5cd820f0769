#include "apps/train/network/network.h"

#include "apps/train/network/blocks.h"

namespace nvc::train {
namespace {

Tensor channels_first(const Tensor& tensor) { return tensor.permute({0, 3, 1, 2}); }
Tensor channels_last(const Tensor& tensor) { return tensor.permute({0, 2, 3, 1}).contiguous(); }

// DCVC-RT's WSiLU, x sigmoid(4x).
Tensor wsilu(const Tensor& x) { return at::silu(4 * x) / 4; }

}  // namespace

NetworkRun::NetworkRun(const Parameters& parameters, const Graph& graph, const Settings& settings, int width,
                       int height)
    : parameters_(parameters),
      compute_(parameters.compute()),
      graph_(graph),
      settings_(settings),
      width_(width),
      height_(height),
      tensors_(graph_.tensors.size()) {
  for (const TensorSpec& port : all_ports().tensors) {
    const TensorView shape = port.shape(width, height);
    ports_.push_back(compute_.zeros({settings.count(), shape.height, shape.width, shape.channels},
                                    shape.element == Element::kFloat ? at::kFloat : at::kBFloat16));
  }
  for (const auto& [name, id] : graph_.inputs) tensors_[id] = ports_[all_ports().inputs.at(name)];
  for (const auto& [name, id] : graph_.encoder_inputs)
    tensors_[id] = ports_[all_ports().encoder_inputs.at(name)];
}

Tensor NetworkRun::forward() {
  // The transforms need every bit of a float; their gradients do not.
  const at::NoTF32Guard exact;
  bits_ = compute_.zeros({settings_.count()});
  conditions_ = conditions();
  for (const Node& node : graph_.nodes)
    store(node.output, std::visit([&](const auto& op) { return compute(node, op); }, node.op));
  for (const auto& [name, id] : graph_.outputs) ports_[all_ports().outputs.at(name)] = tensors_[id];
  return bits_;
}

Tensor NetworkRun::empty(const Node& node, int channels, at::ScalarType type) const {
  const TensorView shape = graph_.tensors[node.output].shape(width_, height_);
  return compute_.empty({settings_.count(), shape.height, shape.width, channels}, type);
}

// A gradient has its tensor's type. So where products take floats, bf16 values are held as floats too.
at::ScalarType NetworkRun::storage_type(TensorId id) const {
  return graph_.tensors[id].element == Element::kFloat ? at::kFloat : compute_.product_type();
}

void NetworkRun::store(TensorId id, const Tensor& values) {
  Tensor& tensor = tensors_[id] = values.to(storage_type(id));
  if (graph_.tensors[id].element == Element::kBf16 && tensor.scalar_type() == at::kFloat)
    tensor = straight_through(tensor, tensor.detach().to(at::kBFloat16));
}

Tensor NetworkRun::weights(const Node& node, const std::string& part) const {
  return parameters_.weights(array_name(graph_, node, part));
}

Tensor NetworkRun::conditions() const {
  const auto layer = [&](const std::string& name, const Tensor& inputs) {
    return at::mm(inputs, parameters_.weights(name + ".weights")) + parameters_.weights(name + ".bias");
  };
  const Tensor inputs = settings_.field(offsetof(FrameSetting, conditions), at::kFloat, kConditionInputs);
  return layer("condition.output", at::silu(layer("condition.hidden", inputs.contiguous())));
}

Tensor NetworkRun::compute(const Node& node, const LinearOp& op) const {
  const int channels = graph_.tensors[node.output].channels;
  LinearLayer layer{.weights = weights(node, "weights"),
                    .bias = weights(node, "bias"),
                    .phases = op.phases,
                    .is_int8 = !op.float_weights};
  for (const LinearOp::Input& input : op.inputs)
    layer.inputs.push_back({tensors_[input.tensor], input.sampling, input.absolute});
  if (op.condition) layer.condition = conditions_.narrow(1, *op.condition, channels).contiguous();
  if (op.addend) layer.addend = tensors_[*op.addend];
  return linear(compute_, layer, empty(node, channels, storage_type(node.output)));
}

Tensor NetworkRun::compute(const Node& node, const BlockOp& op) const {
  const Tensor input = tensors_[op.input].to(compute_.product_type());
  BlockWeights parts{weights(node, "depthwise"), weights(node, "expand"), weights(node, "bias"),
                     weights(node, "project"), op.groups};
  if (!op.is_depth_conv) return block(compute_, input, parts);
  parts.mix_in = weights(node, "mix_in");
  parts.mix_in_bias = weights(node, "mix_in.bias");
  parts.mix_out = weights(node, "mix_out");
  return hard_depth_conv(compute_, input, parts);
}

Tensor NetworkRun::compute(const Node& node, const PoolOp& op) const {
  const int size = 1 << (graph_.tensors[node.output].level - graph_.tensors[op.input].level);
  return channels_last(
      at::avg_pool2d(channels_first(tensors_[op.input].to(at::kFloat)), size, size, 0, /*ceil_mode=*/true));
}

Tensor NetworkRun::compute(const Node& node, const LatentOp& op) {
  const CodedPass coded = code_pass(compute_, tensors_[op.latent], tensors_[op.parameters],
                                    {op.mask, parameters_.tables(), settings_.data(), node.output});
  store(op.magnitudes, coded.magnitudes);
  bits_ = bits_ + coded.bits;
  return coded.values;
}

Tensor NetworkRun::compute(const Node& /*node*/, const MergeOp& op) const {
  Tensors passes;
  std::vector<PassMask> masks;
  for (const TensorId pass : op.passes) {
    passes.push_back(tensors_[pass]);
    masks.push_back(graph_.pass_of(pass)->mask);
  }
  return merge_passes(compute_, passes, masks);
}

Tensor NetworkRun::concatenate(const Tensor& own, const Concatenation& extra) const {
  if (!extra.tensor) return own;
  const Tensor joined = tensors_[*extra.tensor].to(at::kFloat);
  return extra.in_front ? at::cat({joined, own}, 3) : at::cat({own, joined}, 3);
}

Tensor NetworkRun::compute(const Node& node, const DepthConvOp& op) const {
  const int channels = graph_.own_channels(node, op.extra);
  const auto layer = [&](const std::string& name, const Tensor& input, const Tensor& addend = {}) {
    const Tensor matrix = weights(node, name);
    return linear(compute_, {{{input}}, matrix, weights(node, name + ".bias"), {}, addend},
                  empty(node, static_cast<int>(matrix.size(0)), at::kFloat));
  };
  Tensor x = tensors_[op.input];
  if (op.adapts(static_cast<int>(x.size(3)), channels)) x = layer("adaptor", x);
  const Tensor taps = weights(node, "depthwise.weights").view({3, 3, 1, channels}).permute({3, 2, 0, 1});
  const Tensor filtered = at::conv2d(channels_first(wsilu(layer("mix_in", x))), taps,
                                     weights(node, "depthwise.bias"), 1, 1, 1, channels);
  const Tensor u = layer("mix_out", channels_last(filtered), x);
  Tensor y = layer("project", wsilu(layer("expand0", u)) + wsilu(layer("expand1", u)), u);
  if (op.shortcut) y = y + x;
  return concatenate(op.stepped ? y * weights(node, "steps") : y, op.extra);
}

Tensor NetworkRun::compute(const Node& node, const SubpelConvOp& op) const {
  const Tensor& input = tensors_[op.input];
  if (op.is_one_product()) {
    return linear(compute_,
                  {.inputs = {{input, Sampling::kParent}},
                   .weights = weights(node, "0"),
                   .bias = weights(node, "bias"),
                   .phases = 4},
                  empty(node, graph_.tensors[node.output].channels, storage_type(node.output)));
  }
  const int reach = op.kernel / 2;
  const Tensor bordered = at::constant_pad_nd(input, {0, 0, reach, reach, reach, reach});
  Tensor total;
  for (int tap = 0; tap < op.kernel * op.kernel; ++tap) {
    const Tensor shifted =
        bordered.narrow(1, tap / op.kernel, input.size(1)).narrow(2, tap % op.kernel, input.size(2));
    total = linear(compute_,
                   {.inputs = {{shifted.contiguous(), Sampling::kParent}},
                    .weights = weights(node, std::to_string(tap)),
                    .bias = tap == 0 ? weights(node, "bias") : Tensor(),
                    .addend = total,
                    .phases = 4},
                   empty(node, graph_.own_channels(node, op.extra), at::kFloat));
  }
  return concatenate(total, op.extra);
}

}  // namespace nvc::train
