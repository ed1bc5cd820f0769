#include "nn/compress/input_samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/ops/gemm.h"

namespace nvc::ops {
namespace {

using Values = std::vector<float>;

// Of H's mean diagonal. It also stands for the inputs that the samples did not show.
constexpr float kDamping = 0.01F;

struct HostTensor {
  HostTensor(Queue& queue, const TensorView& on_device)
      : bytes(on_device.size() * element_bytes(on_device.element)), view(on_device) {
    view.data = bytes.data();
    queue.copy(bytes.data(), on_device.data, bytes.size());
    queue.wait();
  }

  std::vector<std::byte> bytes;
  TensorView view;
};

// Inputs grow with the quality, so rows above the median size are shrunk; else the few largest would decide.
void limit_rows(Values& rows, int depth) {
  Values energies;
  for (auto row = rows.begin(); row != rows.end(); row += depth)
    energies.push_back(std::inner_product(row, row + depth, row, 0.0F));
  Values sorted = energies;
  std::sort(sorted.begin(), sorted.end());
  const float usual = std::max(sorted[sorted.size() / 2], 1e-6F);
  for (std::size_t row = 0; row < energies.size(); ++row) {
    const float factor = 1 / std::sqrt(energies[row] + usual);
    for (int k = 0; k < depth; ++k) rows[row * depth + k] *= factor;
  }
}

// Scaled to a mean diagonal of one, and damped.
Values hessian_of(Context& context, Values rows, int depth) {
  Values hessian(row_offset(depth, depth));
  if (!rows.empty()) {
    limit_rows(rows, depth);
    const Tensor x = context.upload(DType::kF32, {std::ssize(rows) / depth, depth}, rows);
    hessian = context.to_floats(mm(context, x.transposed(), x));
  }
  float trace = 0;
  for (int k = 0; k < depth; ++k) trace += hessian[row_offset(k, depth + 1)];
  for (float& value : hessian) value *= static_cast<float>(depth) / std::max(trace, 1e-6F);
  for (int k = 0; k < depth; ++k) hessian[row_offset(k, depth + 1)] += kDamping;
  return hessian;
}

}  // namespace

std::vector<std::string> compressible_matrices(const Layer& layer) {
  const Graph& graph = *layer.graph;
  const Node& node = *layer.node;
  if (std::holds_alternative<BlockOp>(node.op))
    return {array_name(graph, node, "expand"), array_name(graph, node, "project")};
  std::vector<std::string> names;
  if (const auto* linear = std::get_if<LinearOp>(&node.op); linear != nullptr && !linear->float_weights) {
    for (std::size_t i = 0; i < linear->inputs.size(); ++i)
      names.push_back(array_name(graph, node, std::to_string(i)));
  }
  return names;
}

InputSamples::InputSamples(const Model& model, int positions_per_frame, std::uint32_t seed)
    : model_(model), positions_per_frame_(positions_per_frame), random_(seed) {}

void InputSamples::take(Queue& queue, const Executor& executor, const Node& node) {
  if (const auto* block = std::get_if<BlockOp>(&node.op)) take_block(queue, executor, node, *block);
  if (const auto* linear = std::get_if<LinearOp>(&node.op); linear != nullptr && !linear->float_weights)
    take_linear(queue, executor, node, *linear);
}

void InputSamples::take_block(Queue& queue, const Executor& executor, const Node& node,
                              const BlockOp& block) {
  const HostTensor copy(queue, executor.tensor(block.input));
  const TensorView& input = copy.view;
  const Values& taps = model_.array<float>(array_name(executor.graph(), node, "depthwise"));
  Values& rows = rows_[{executor.graph().tensors[node.output].name, 0, 0}];
  for (int sample = 0; sample < positions_per_frame_; ++sample) {
    const auto position = static_cast<int>(random_() % input.positions());
    const auto sums = rows.insert(rows.end(), input.channels, 0);
    for (int tap = 0; tap < 9; ++tap) {
      const int x = position % input.width + tap / 3 - 1;
      const int y = position / input.width + tap % 3 - 1;
      for (int c = 0; input.contains(x, y) && c < input.channels; ++c)
        sums[c] += input.load(input.index(x, y) + c) * taps[tap * input.channels + c];
    }
  }
}

void InputSamples::take_linear(Queue& queue, const Executor& executor, const Node& node,
                               const LinearOp& linear) {
  const TensorView& output = executor.tensor(node.output);
  for (int i = 0; i < std::ssize(linear.inputs); ++i) {
    const HostTensor copy(queue, executor.tensor(linear.inputs[i].tensor));
    const LinearInput input{copy.view, linear.inputs[i].sampling, linear.inputs[i].absolute};
    for (int sample = 0; sample < positions_per_frame_; ++sample) {
      const auto position = static_cast<int>(random_() % output.positions());
      const int x = position % output.width;
      const int y = position / output.width;
      Values& rows =
          rows_[{executor.graph().tensors[node.output].name, i, linear.phases == 1 ? 0 : phase_of(x, y)}];
      const std::ptrdiff_t at = input.index_for(x, y);
      for (int c = 0; at >= 0 && c < copy.view.channels; ++c)
        rows.push_back(input.absolute ? std::abs(copy.view.load(at + c)) : copy.view.load(at + c));
    }
  }
}

void InputSamples::add(const InputSamples& other) {
  for (const auto& [key, more] : other.rows_) rows_[key].insert(rows_[key].end(), more.begin(), more.end());
}

const Values& InputSamples::rows_of(const Key& key) const {
  static const Values none;
  const auto found = rows_.find(key);
  return found == rows_.end() ? none : found->second;
}

// The kernels never store it, so it is computed again.
Values InputSamples::hidden_layer(Context& context, const Layer& block, int group) const {
  const Values& filtered = rows_of({block.name(), 0, 0});
  if (filtered.empty()) return {};
  const std::ptrdiff_t channels = block.graph->tensors[block.node->output].channels;
  const auto name = [&](const char* part) { return array_name(*block.graph, *block.node, part); };
  const auto of_group = [&](const auto& array, std::ptrdiff_t size) {
    return Values(array.begin() + group * size, array.begin() + (group + 1) * size);
  };
  const Values weights = of_group(model_.array<std::int8_t>(name("expand.weights")), channels * channels);
  const auto by_row = [&](const char* part) {
    return context.upload(DType::kF32, {channels}, of_group(model_.array<float>(name(part)), channels));
  };
  Values hidden = context.to_floats(
      gemm(context, context.upload(DType::kF32, {std::ssize(filtered) / channels, channels}, filtered),
           context.upload(DType::kF32, {channels, channels}, weights).transposed(),
           {.column_scales = by_row("expand.scales"), .column_bias = by_row("bias")}));
  for (float& value : hidden) value = hardswish(value);
  return hidden;
}

std::vector<Hessians> InputSamples::hessians(Context& context, const Layer& layer) const {
  const Node& node = *layer.node;
  std::vector<Hessians> result(compressible_matrices(layer).size());
  if (const auto* block = std::get_if<BlockOp>(&node.op)) {
    const int channels = layer.graph->tensors[node.output].channels;
    result[0] = {hessian_of(context, rows_of({layer.name(), 0, 0}), channels)};
    for (int group = 0; group < block->groups; ++group)
      result[1].push_back(hessian_of(context, hidden_layer(context, layer, group), channels));
  } else if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
    for (int i = 0; i < std::ssize(result); ++i) {
      const int depth = layer.graph->tensors[linear->inputs[i].tensor].channels;
      for (int phase = 0; phase < linear->phases; ++phase)
        result[i].push_back(hessian_of(context, rows_of({layer.name(), i, phase}), depth));
    }
  }
  return result;
}

}  // namespace nvc::ops
