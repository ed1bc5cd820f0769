#include "nn/backward/backward_pass.h"

#include <algorithm>

#include "kernels/table.h"

namespace nvc {

// It is bf16.
BackwardPass::Temporary BackwardPass::temporary(TensorView shape) {
  shape = {nullptr, shape.width, shape.height, shape.channels, Element::kBf16};
  const std::size_t bytes = shape.size() * sizeof(Bf16);
  const auto fitting = std::ranges::lower_bound(pool_, bytes, {}, &Buffer::size);
  auto found = std::find_if(fitting, pool_.end(),
                            [](const Buffer& buffer) { return buffer.owner().use_count() == 1; });
  if (found == pool_.end()) found = pool_.insert(fitting, device_.allocate(bytes));
  shape.data = found->data();
  return {shape, *found};
}

TensorView BackwardPass::seed(const Executor& executor, TensorId output) {
  return (gradients_[output] = temporary(executor.tensor(output))).view;
}

BackwardPass::Temporary BackwardPass::linear(const Temporary& input, const MatrixView& matrix, int channels,
                                             const Temporary& addend, const float* bias) {
  Temporary output = temporary({nullptr, input.view.width, input.view.height, channels});
  device_.kernels().network.linear(queue_, {.inputs = {{.tensor = input.view, .matrix = matrix}},
                                            .input_count = 1,
                                            .bias = bias != nullptr ? bias : model_.zeros(),
                                            .addend = addend.view,
                                            .output = output.view});
  return output;
}

BackwardPass::Temporary BackwardPass::depthwise(BlockFilterArgs args) {
  Temporary output = temporary(args.input);
  args.output = output.view;
  device_.kernels().gradient.depthwise(queue_, args);
  return output;
}

BackwardPass::Temporary BackwardPass::through_block(const BackwardBlock& block, const Temporary& input,
                                                    const Temporary& by_output) {
  const int channels = input.view.channels;
  const bool is_depth_conv = block.mix_in_bias != nullptr;
  const Temporary mixed =
      is_depth_conv ? linear(input, block.mix_in, channels, {}, block.mix_in_bias) : input;
  // What the groups expand.
  Temporary inner = depthwise({.input = mixed.view, .taps = block.taps, .rectifies = is_depth_conv});
  if (is_depth_conv) inner = linear(inner, block.mix_out, channels, input);
  Temporary by_inner = is_depth_conv ? by_output : Temporary();
  for (const BackwardBlock::Group& group : block.groups) {
    const Temporary expanded =
        linear(inner, group.expand, is_depth_conv ? 2 * channels : channels, {}, group.bias);
    device_.kernels().gradient.activation_slope(
        queue_,
        {expanded.view, linear(by_output, group.project_back, channels).view, is_depth_conv ? 0.5F : 3});
    by_inner = linear(expanded, group.expand_back, channels, by_inner);
  }
  if (!is_depth_conv)
    return depthwise(
        {.input = by_inner.view, .taps = block.taps, .transposed = true, .addend = by_output.view});
  inner = linear(by_inner, block.mix_out_back, channels);
  return linear(depthwise({.input = inner.view, .taps = block.taps, .transposed = true, .mask = mixed.view}),
                block.mix_in_back, channels, by_inner);
}

void BackwardPass::through_linear(const BackwardNode& step, const Executor& executor,
                                  const Temporary& by_output) {
  for (const BackwardLinear& back : step.linears) {
    const TensorId id = back.tensor;
    const Temporary sum = temporary(executor.tensor(id));
    LinearArgs args{
        .phases = back.phases, .bias = model_.zeros(), .addend = gradients_[id].view, .output = sum.view};
    for (const auto& [sampling, matrix] : back.matrices)
      args.inputs[args.input_count++] = {by_output.view, sampling, false, matrix};
    device_.kernels().network.linear(queue_, args);
    gradients_[id] = sum;
  }
}

void BackwardPass::add(TensorId id, const Temporary& gradient) {
  const auto [entry, is_first] = gradients_.try_emplace(id, gradient);
  if (is_first) return;
  const Temporary sum = temporary(gradient.view);
  device_.kernels().mix(queue_, {.input = gradient.view, .output = sum.view, .addend = entry->second.view});
  entry->second = sum;
}

void BackwardPass::run(const BackwardGraph& graph, const Executor& executor, const PassVisitor& on_pass) {
  const auto take = [](std::map<TensorId, Temporary>& from, TensorId id) {
    const auto entry = from.extract(id);
    return entry ? entry.mapped() : Temporary();
  };
  std::map<TensorId, Temporary> merged;  // by pass
  for (auto step = graph.nodes.rbegin(); step != graph.nodes.rend(); ++step) {
    const Node& node = graph.graph.nodes[step->index];
    const Temporary by_output = take(gradients_, node.output);
    if (const auto* pass = std::get_if<LatentOp>(&node.op)) {
      const Temporary by_parameters = temporary(executor.tensor(pass->parameters));
      on_pass(node, {by_output.view, take(merged, node.output).view, take(gradients_, pass->magnitudes).view,
                     by_parameters.view});
      add(pass->parameters, by_parameters);
    } else if (by_output.view.data == nullptr) {
      continue;
    } else if (const auto* merge = std::get_if<MergeOp>(&node.op)) {
      for (const TensorId values : merge->passes) merged[values] = by_output;
    } else if (const auto* block = std::get_if<BlockOp>(&node.op)) {
      add(block->input, through_block(*step->block, {executor.tensor(block->input)}, by_output));
    } else {
      const auto* op = std::get_if<LinearOp>(&node.op);
      if (op != nullptr && op->addend && graph.depends[*op->addend]) add(*op->addend, by_output);
      through_linear(*step, executor, by_output);
    }
  }
  drop_seeds();
}

}  // namespace nvc
