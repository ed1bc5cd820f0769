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

// A block's two kinds of samples.
enum BlockInput { kFiltered, kUnfiltered };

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

InputSamples::InputSamples(const Model& model, int positions_per_frame, std::uint32_t seed)
    : model_(model), positions_per_frame_(positions_per_frame), random_(seed) {}

void InputSamples::take(Queue& queue, const Executor& executor, const Node& node) {
  if (const auto* block = std::get_if<BlockOp>(&node.op)) take_block(queue, executor, node, *block);
  if (const auto* linear = std::get_if<LinearOp>(&node.op); linear != nullptr && !linear->float_weights)
    take_linear(queue, executor, node, *linear);
}

void InputSamples::take_block(Queue& queue, const Executor& executor, const Node& node,
                              const BlockOp& block) {
  TensorView on_device = executor.tensor(block.input);
  const HostTensor input(queue, on_device);
  on_device.data = executor.scratch();
  std::optional<HostTensor> mixed;
  const TensorView& grid = block.is_depth_conv ? mixed.emplace(queue, on_device).view : input.view;
  const float least = block.is_depth_conv ? 0 : -kActivationLimit;
  const std::string& name = executor.graph().tensors[node.output].name;
  const Values& taps = model_.array<float>(name + ".depthwise");
  Values& filtered = rows_[{name, kFiltered, 0}];
  Values& inputs = rows_[{name, kUnfiltered, 0}];
  for (int sample = 0; sample < positions_per_frame_; ++sample) {
    const auto position = static_cast<int>(random_() % grid.positions());
    for (int c = 0; block.is_depth_conv && c < grid.channels; ++c)
      inputs.push_back(input.view.load(row_offset(position, grid.channels) + c));
    const auto sums = filtered.insert(filtered.end(), grid.channels, 0);
    for (int tap = 0; tap < 9; ++tap) {
      const int x = position % grid.width + tap / 3 - 1;
      const int y = position / grid.width + tap % 3 - 1;
      for (int c = 0; grid.contains(x, y) && c < grid.channels; ++c)
        sums[c] += std::max(grid.load(grid.index(x, y) + c), least) * taps[tap * grid.channels + c];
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

// The kernels store none of a block's inner layers, so they are computed again.
std::vector<Hessians> InputSamples::block_hessians(Context& context, const MatrixGroup& layer,
                                                   const BlockOp& block) const {
  const int channels = layer.graph->tensors[layer.node->output].channels;
  const auto hessian = [&](const Values& rows) { return hessian_of(context, rows, channels); };
  const auto times = [&](const Values& rows, const std::string& matrix, int square) {
    if (rows.empty()) return rows;
    const auto part = [&](const auto& array, const Shape& shape) {
      const std::int64_t size = shape.size() == 1 ? channels : row_offset(channels, channels);
      return context.upload(DType::kF32, shape,
                            Values(array.begin() + square * size, array.begin() + (square + 1) * size));
    };
    const std::string name = layer.name() + "." + matrix;
    return context.to_floats(gemm(
        context, context.upload(DType::kF32, {std::ssize(rows) / channels, channels}, rows),
        part(model_.array<std::int8_t>(name + ".weights"), {channels, channels}).transposed(),
        {.column_scales = part(model_.array<float>(name + ".scales"), {channels}),
         .column_bias =
             matrix == "expand" ? part(model_.array<float>(layer.name() + ".bias"), {channels}) : Tensor()}));
  };
  const Values& filtered = rows_of({layer.name(), kFiltered, 0});
  const Values& input = rows_of({layer.name(), kUnfiltered, 0});
  if (layer.kind == MatrixGroup::Kind::kMix) return {{hessian(input)}, {hessian(filtered)}};
  Values expanded = block.is_depth_conv ? times(filtered, "mix_out", 0) : filtered;
  std::transform(input.begin(), input.end(), expanded.begin(), expanded.begin(), std::plus());
  std::vector<Hessians> result{{hessian(expanded)}, {}};
  for (int group = 0; group < block.groups; ++group) {
    Values hidden = times(expanded, "expand", block.is_depth_conv ? 2 * group : group);
    const Values second = block.is_depth_conv ? times(expanded, "expand", 2 * group + 1) : Values();
    for (std::size_t i = 0; i < hidden.size(); ++i)
      hidden[i] = block.is_depth_conv ? hard_wsilu(hidden[i]) + hard_wsilu(second[i]) : hardswish(hidden[i]);
    result[1].push_back(hessian(hidden));
  }
  return result;
}

std::vector<Hessians> InputSamples::hessians(Context& context, const MatrixGroup& group) const {
  if (const auto* block = std::get_if<BlockOp>(&group.node->op))
    return block_hessians(context, group, *block);
  const auto& linear = std::get<LinearOp>(group.node->op);
  std::vector<Hessians> result(linear.inputs.size());
  for (int i = 0; i < std::ssize(result); ++i) {
    const int depth = group.graph->tensors[linear.inputs[i].tensor].channels;
    for (int phase = 0; phase < linear.phases; ++phase)
      result[i].push_back(hessian_of(context, rows_of({group.name(), i, phase}), depth));
  }
  return result;
}

}  // namespace nvc::ops
