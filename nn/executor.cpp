#include "nn/executor.h"

#include <algorithm>

#include "kernels/table.h"
#include "nn/compound_ops.h"
#include "nn/memory_plan.h"

namespace nvc {

std::size_t Executor::arena_bytes(const Graph& graph, Direction direction, int width, int height) {
  std::size_t scratch_bytes = 0;
  for (const int index : graph.schedule(direction))
    scratch_bytes = std::max(scratch_bytes, compound_scratch_bytes(graph, graph.nodes[index], width, height));
  return plan_memory(graph, direction, width, height).bytes + scratch_bytes;
}

Executor::Executor(const DeviceModel& model, const Graph& graph, Direction direction, int width, int height,
                   Buffer arena)
    : model_(model),
      graph_(graph),
      direction_(direction),
      schedule_(graph.schedule(direction)),
      arena_(std::move(arena)) {
  for (const Node& node : graph.nodes) weights_.push_back(&model.weights(graph.tensors[node.output].name));
  if (arena_.size() == 0) arena_ = model.device().allocate(arena_bytes(graph, direction, width, height));
  const MemoryPlan plan = plan_memory(graph, direction, width, height);
  scratch_ = arena_.data() + plan.bytes;
  for (std::size_t id = 0; id < graph.tensors.size(); ++id) {
    tensors_.push_back(graph.tensors[id].shape(width, height));
    tensors_.back().data = arena_.data() + plan.offsets[id];
  }
}

void Executor::resize(int width, int height) {
  for (std::size_t id = 0; id < tensors_.size(); ++id) {
    void* const data = tensors_[id].data;
    tensors_[id] = graph_.tensors[id].shape(width, height);
    tensors_[id].data = data;
  }
}

LinearArgs Executor::linear_args(const LinearOp& op, const NodeWeights& weights,
                                 const float* conditions) const {
  LinearArgs args{.phases = op.phases, .bias = weights.bias};
  for (const LinearOp::Input& input : op.inputs) {
    args.inputs[args.input_count] = {tensors_[input.tensor], input.sampling, input.absolute,
                                     weights.matrices[args.input_count]};
    ++args.input_count;
  }
  if (op.condition) args.condition = conditions + *op.condition;
  if (op.addend) args.addend = tensors_[*op.addend];
  return args;
}

MergeArgs Executor::merge_args(const MergeOp& op) const {
  MergeArgs args;
  for (const TensorId values : op.passes) {
    args.passes[args.pass_count] = tensors_[values].floats();
    args.masks[args.pass_count++] = graph_.pass_of(values)->mask;
  }
  return args;
}

void Executor::run_node(Queue& queue, int index, const float* conditions, const SymbolSource& symbols,
                        StageClock& clock) const {
  const KernelTable& kernels = model_.device().kernels();
  const Node& node = graph_.nodes[index];
  const NodeWeights& weights = *weights_[index];
  const TensorView& output = tensors_[node.output];
  const auto linear = [&](const LinearOp& op) {
    clock.enter(op.float_weights ? "transforms" : "linear layers");
    LinearArgs args = linear_args(op, weights, conditions);
    args.output = output;
    (op.float_weights ? kernels.network.float_linear : kernels.network.linear)(queue, args);
  };
  const auto pool = [&](const PoolOp& op) {
    clock.enter("linear layers");
    kernels.network.pool(queue, {tensors_[op.input], output,
                                 1 << (graph_.tensors[node.output].level - graph_.tensors[op.input].level)});
  };
  const auto latent = [&](const LatentOp& op) {
    const LatentPass pass =
        symbols(tensors_[op.parameters],
                direction_ == Direction::kEncode ? tensors_[op.latent] : TensorView{}, op.mask);
    clock.enter("latents");
    kernels.latent.restore(queue, {pass, output, tensors_[op.magnitudes]});
  };
  const auto merge = [&](const MergeOp& op) {
    clock.enter("latents");
    MergeArgs args = merge_args(op);
    args.output = output;
    kernels.latent.merge(queue, args);
  };
  const auto compound = [&](const auto& op) {
    clock.enter("blocks");
    run_compound({kernels, queue, tensors_, output, weights, scratch_}, op);
  };
  std::visit(Overloaded{linear, pool, latent, merge, compound}, node.op);
}

void Executor::run(Queue& queue, const float* conditions, const SymbolSource& symbols, StageClock& clock,
                   const std::function<void(const Node&)>& on_node) const {
  for (const int index : schedule_) {
    run_node(queue, index, conditions, symbols, clock);
    if (on_node) on_node(graph_.nodes[index]);
  }
}

}  // namespace nvc
