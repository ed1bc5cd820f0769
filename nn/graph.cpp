#include "nn/graph.h"

#include <algorithm>

namespace nvc {

std::vector<TensorId> Graph::filled_by(Direction direction) const {
  std::vector<TensorId> ids;
  for (const auto& [port, id] : inputs) ids.push_back(id);
  for (const auto& [port, id] : encoder_inputs) {
    if (direction == Direction::kEncode) ids.push_back(id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

std::vector<TensorId> Graph::reads(const Node& node, Direction direction) {
  std::vector<TensorId> ids;
  std::visit(Overloaded{[&](const LinearOp& op) {
                          for (const LinearOp::Input& input : op.inputs) ids.push_back(input.tensor);
                          if (op.addend) ids.push_back(*op.addend);
                        },
                        [&](const LatentOp& op) {
                          ids.push_back(op.parameters);
                          if (direction == Direction::kEncode) ids.push_back(op.latent);
                        },
                        [&](const MergeOp& op) { ids = op.passes; },
                        [&](const auto& op) {
                          ids.push_back(op.input);
                          if constexpr (requires { op.extra; }) {
                            if (op.extra.tensor) ids.push_back(*op.extra.tensor);
                          }
                        }},
             node.op);
  return ids;
}

std::vector<TensorId> Graph::writes(const Node& node) {
  if (const auto* pass = std::get_if<LatentOp>(&node.op)) return {node.output, pass->magnitudes};
  return {node.output};
}

const LatentOp* Graph::pass_of(TensorId values) const {
  const auto maker =
      std::find_if(nodes.begin(), nodes.end(), [&](const Node& node) { return node.output == values; });
  return maker == nodes.end() ? nullptr : std::get_if<LatentOp>(&maker->op);
}

std::vector<bool> Graph::encoder_only() const {
  std::vector<bool> hidden(tensors.size());
  for (const auto& [port, id] : encoder_inputs) hidden[id] = true;
  for (const Node& node : nodes) {
    const std::vector<TensorId> read = reads(node, Direction::kDecode);
    const bool reads_hidden = std::any_of(read.begin(), read.end(), [&](TensorId id) { return hidden[id]; });
    for (const TensorId id : writes(node)) hidden[id] = reads_hidden;
  }
  return hidden;
}

std::vector<int> Graph::schedule(Direction direction) const {
  const std::vector<bool> hidden = encoder_only();
  std::vector<int> order;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (direction == Direction::kEncode || !hidden[nodes[index].output]) order.push_back(index);
  }
  return order;
}

double Graph::multiply_adds(const Node& node, int width, int height) const {
  TensorView output = tensors[node.output].shape(width, height);
  int depth = 0;
  if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
    for (const LinearOp::Input& input : linear->inputs) depth += tensors[input.tensor].channels;
  } else if (const auto* block = std::get_if<BlockOp>(&node.op)) {
    depth = 9 + (block->expand_squares() + block->groups + (block->is_depth_conv ? 2 : 0)) * output.channels;
  }
  if (const auto* op = std::get_if<DepthConvOp>(&node.op)) {
    const int given = tensors[op->input].channels;
    output.channels = own_channels(node, op->extra);
    depth = 9 + 8 * output.channels + (op->adapts(given, output.channels) ? given : 0);
  } else if (const auto* subpel = std::get_if<SubpelConvOp>(&node.op)) {
    output.channels = own_channels(node, subpel->extra);
    depth = subpel->kernel * subpel->kernel * tensors[subpel->input].channels;
  }
  return static_cast<double>(output.size()) * depth;
}

double Graph::multiply_adds(Direction direction, int width, int height) const {
  double total = 0;
  for (const int index : schedule(direction)) total += multiply_adds(nodes[index], width, height);
  return total;
}

}  // namespace nvc
