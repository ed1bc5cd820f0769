#include "nn/compress/matrix_groups.h"

namespace nvc::ops {

std::int64_t MatrixGroup::weights(const Model& model) const {
  std::int64_t count = 0;
  for (const std::string& matrix : matrices)
    count += std::ssize(model.array<std::int8_t>(matrix + ".weights"));
  return count;
}

double MatrixGroup::block_multiply_adds(const Model& model, int width, int height) const {
  return static_cast<double>(weights(model) * graph->tensors[node->output].shape(width, height).positions());
}

std::vector<MatrixGroup> matrix_groups(const Layer& layer) {
  using Kind = MatrixGroup::Kind;
  const auto matrix = [&](const std::string& part) { return array_name(*layer.graph, *layer.node, part); };
  std::vector<MatrixGroup> groups;
  if (const auto* block = std::get_if<BlockOp>(&layer.node->op)) {
    groups.push_back({layer, Kind::kFeedForward, {matrix("expand"), matrix("project")}});
    if (block->is_depth_conv) groups.push_back({layer, Kind::kMix, {matrix("mix_in"), matrix("mix_out")}});
  }
  if (const auto* linear = std::get_if<LinearOp>(&layer.node->op);
      linear != nullptr && !linear->float_weights) {
    groups.push_back({layer, Kind::kLinear, {}});
    for (std::size_t i = 0; i < linear->inputs.size(); ++i)
      groups.back().matrices.push_back(matrix(std::to_string(i)));
  }
  return groups;
}

}  // namespace nvc::ops
