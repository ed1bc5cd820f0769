#include "nn/backward/backward_model.h"

#include <algorithm>

#include "kernels/runtime/float_environment.h"
#include "kernels/table.h"
#include "nn/packed_arrays.h"

namespace nvc {

struct FloatMatrix {
  int depth = 0;
  std::vector<float> values;  // row by row

  [[nodiscard]] int rows() const { return static_cast<int>(values.size()) / depth; }
  [[nodiscard]] FloatMatrix slice(int first_row, int count) const {
    const auto first = values.begin() + row_offset(first_row, depth);
    return {depth, {first, first + row_offset(count, depth)}};
  }
  // Adds the other's transpose, from this row on.
  void add_transposed(int first_row, const FloatMatrix& other) {
    for (int row = 0; row < other.depth; ++row) {
      for (int column = 0; column < depth; ++column)
        values[row_offset(first_row + row, depth) + column] +=
            other.values[row_offset(column, other.depth) + row];
    }
  }
  [[nodiscard]] FloatMatrix transposed() const {
    FloatMatrix result{rows(), std::vector<float>(values.size())};
    result.add_transposed(0, *this);
    return result;
  }
};

namespace {

// Coarser passes are a hyperprior's. Refining those too gained nothing: each symbol moves too much.
constexpr int kLatentLevel = 4;

FloatMatrix read_matrix(const Model& model, const std::string& name, int depth, bool is_float = false) {
  if (is_float) return {depth, model.array<float>(name + ".weights")};
  const std::vector<std::int8_t>& weights = model.array<std::int8_t>(name + ".weights");
  const std::vector<float>& scales = model.array<float>(name + ".scales");
  FloatMatrix matrix{depth, {weights.begin(), weights.end()}};
  for (int row = 0; row < matrix.rows(); ++row) {
    for (float& value : std::span(matrix.values).subspan(row_offset(row, depth), depth)) value *= scales[row];
  }
  return matrix;
}

std::optional<LinearOp> as_linear(const Node& node) {
  if (const auto* linear = std::get_if<LinearOp>(&node.op)) return *linear;
  const auto* subpel = std::get_if<SubpelConvOp>(&node.op);
  if (subpel == nullptr || !subpel->is_one_product()) return std::nullopt;
  return LinearOp{.inputs = {{subpel->input, Sampling::kParent}}, .phases = 4};
}

// Whether the transpose of all that the node does to dependent tensors is something that the kernels can run.
bool can_go_back(const BackwardGraph& backward, const Node& node) {
  const std::optional<LinearOp> linear = as_linear(node);
  if (!linear) {
    return std::holds_alternative<BlockOp>(node.op) || std::holds_alternative<LatentOp>(node.op) ||
           std::holds_alternative<MergeOp>(node.op);
  }
  const int channels = backward.graph.tensors[node.output].channels;
  return std::ranges::none_of(linear->inputs, [&](const LinearOp::Input& input) {
    return backward.depends[input.tensor] &&
           (input.absolute || (input.sampling < Sampling::kSame && linear->phases > 1) ||
            (input.sampling == Sampling::kParent && 4 * channels > kMaxLinearDepth));
  });
}

BackwardGraph dependent_part(const Graph& graph) {
  BackwardGraph backward{graph, std::vector<bool>(graph.tensors.size())};
  const auto keep = [&](TensorId id) { backward.graph.outputs.try_emplace(graph.tensors[id].name, id); };
  for (const auto& [port, id] : graph.inputs) keep(id);
  for (const int index : graph.schedule(Direction::kDecode)) {
    const Node& node = graph.nodes[index];
    const bool depends =
        (std::holds_alternative<LatentOp>(node.op) && graph.tensors[node.output].level == kLatentLevel) ||
        std::ranges::any_of(Graph::reads(node, Direction::kDecode),
                            [&](TensorId id) -> bool { return backward.depends[id]; });
    for (const TensorId id : Graph::writes(node)) {
      keep(id);
      backward.depends[id] = depends;
    }
    if (depends) backward.nodes.push_back({index});
  }
  return backward;
}

}  // namespace

class BackwardModel::Builder {
 public:
  Builder(Device& device, const Model& model, BackwardModel& result)
      : device_(device), queue_(device.make_queue()), model_(model), result_(result) {}

  template <class T>
  const T* upload(const std::vector<T>& values) {
    return result_.memory_.emplace_back(device_.upload(*queue_, values)).template data<T>();
  }

  void add_weights(const BackwardGraph& backward, BackwardNode& step) {
    const Graph& graph = backward.graph;
    const Node& node = graph.nodes[step.index];
    if (const auto* op = std::get_if<BlockOp>(&node.op)) {
      const auto [entry, is_new] = result_.blocks_.try_emplace(graph.tensors[node.output].name);
      if (is_new) entry->second = block(graph, node, *op);
      step.block = &entry->second;
    } else if (const std::optional<LinearOp> linear_op = as_linear(node)) {
      for (const LinearOp::Input& input : linear_op->inputs) {
        if (backward.depends[input.tensor] &&
            std::ranges::count(step.linears, input.tensor, &BackwardLinear::tensor) == 0)
          step.linears.push_back(linear(graph, node, *linear_op, input));
      }
    }
  }

 private:
  MatrixView pack(const FloatMatrix& matrix) {
    std::vector<std::int8_t> weights(matrix.values.size());
    std::vector<float> scales;
    for (int index = 0; index < matrix.rows(); ++index) {
      const std::ptrdiff_t first = row_offset(index, matrix.depth);
      scales.push_back(quantise_row(std::span(matrix.values).subspan(first, matrix.depth), &weights[first]));
    }
    const NetworkKernels& kernels = device_.kernels().network;
    std::vector<std::byte> packed(kernels.packed_matrix_bytes(matrix.rows(), matrix.depth));
    kernels.pack_matrix(packed.data(), weights.data(), matrix.rows(), matrix.depth);
    return {upload(packed), upload(scales)};
  }

  BackwardBlock block(const Graph& graph, const Node& node, const BlockOp& op) {
    const int channels = graph.tensors[node.output].channels;
    const auto matrix = [&](const char* part) {
      return read_matrix(model_, array_name(graph, node, part), channels);
    };
    const auto floats = [&](const char* part) {
      return upload(model_.array<float>(array_name(graph, node, part)));
    };
    BackwardBlock result{.taps = floats("depthwise")};
    const FloatMatrix expand = matrix("expand");
    const FloatMatrix project = matrix("project");
    const float* const bias = floats("bias");
    const int rows = expand.rows() / op.groups;
    for (int group = 0; group < op.groups; ++group) {
      const FloatMatrix own = expand.slice(group * rows, rows);
      result.groups.push_back({pack(own), bias + row_offset(group, rows),
                               pack(project.slice(group * channels, channels).transposed()),
                               pack(own.transposed())});
    }
    if (!op.is_depth_conv) return result;
    const FloatMatrix mix_in = matrix("mix_in");
    const FloatMatrix mix_out = matrix("mix_out");
    result.mix_in = pack(mix_in);
    result.mix_in_bias = floats("mix_in.bias");
    result.mix_out = pack(mix_out);
    result.mix_out_back = pack(mix_out.transposed());
    result.mix_in_back = pack(mix_in.transposed());
    return result;
  }

  // Reading children becomes reading the parent with four phases, and the other way round.
  BackwardLinear linear(const Graph& graph, const Node& node, const LinearOp& op,
                        const LinearOp::Input& first) {
    const int channels = graph.tensors[node.output].channels;
    const int depth = graph.tensors[first.tensor].channels;
    BackwardLinear result{first.tensor, op.phases};
    if (first.sampling != Sampling::kSame) result.phases = first.sampling == Sampling::kParent ? 1 : 4;
    std::map<Sampling, FloatMatrix> sums;
    const auto add = [&](Sampling sampling, int phase, const FloatMatrix& matrix) {
      const FloatMatrix blank{channels, std::vector<float>(row_offset(result.phases * depth, channels))};
      sums.try_emplace(sampling, blank).first->second.add_transposed(phase * depth, matrix);
    };
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      if (op.inputs[i].tensor != first.tensor) continue;
      const Sampling sampling = op.inputs[i].sampling;
      const FloatMatrix all =
          read_matrix(model_, array_name(graph, node, std::to_string(i)), depth, op.float_weights);
      const auto rows_of = [&](int phase) { return all.slice(phase % op.phases * channels, channels); };
      if (sampling == Sampling::kParent) {
        for (int child = 0; child < 4; ++child) add(static_cast<Sampling>(child), 0, rows_of(child));
      } else if (sampling == Sampling::kSame) {
        for (int phase = 0; phase < op.phases; ++phase) add(Sampling::kSame, phase, rows_of(phase));
      } else {
        add(Sampling::kParent, static_cast<int>(sampling), all);
      }
    }
    for (const auto& [sampling, sum] : sums) result.matrices.emplace_back(sampling, pack(sum));
    return result;
  }

  Device& device_;
  std::unique_ptr<Queue> queue_;
  const Model& model_;
  BackwardModel& result_;
};

BackwardModel::BackwardModel(Device& device, const Model& model) {
  const DefaultFloatEnvironment environment;
  Builder builder(device, model, *this);
  zeros_ = builder.upload(std::vector<float>(row_offset(4, kMaxChannels)));
  for (int index = 0; index < std::ssize(model.graphs); ++index) {
    BackwardGraph backward = dependent_part(model.graphs[index]);
    if (!std::ranges::all_of(backward.nodes, [&](const BackwardNode& step) {
          return can_go_back(backward, backward.graph.nodes[step.index]);
        }))
      continue;
    for (BackwardNode& step : backward.nodes) builder.add_weights(backward, step);
    graphs_[index] = std::move(backward);
  }
}

}  // namespace nvc
