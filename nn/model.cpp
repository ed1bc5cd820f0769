#include "nn/model.h"

#include <fmt/core.h>

#include <algorithm>

#include "nn/compound_ops.h"
#include "nn/conditions.h"
#include "nn/frame_ports.h"
#include "nn/graph_check.h"

namespace nvc {
namespace {

// Activations stay within 2^16, so with these no value inside a block passes 2^100.
constexpr float kWeightLimit = 256;
constexpr float kBiasLimit = 65536;
constexpr int kMaxConditionWidth = 8192;

template <class T>
void check_array(const Model& model, const std::string& name, std::ptrdiff_t size, T low, T high) {
  const std::vector<T>& values = model.array<T>(name);
  if (std::ssize(values) != size) {
    throw Error(ErrorKind::kFailed,
                fmt::format("the array '{}' has {} values, not {}", name, values.size(), size));
  }
  // Written so that a NaN fails.
  if (!std::all_of(values.begin(), values.end(), [&](T value) { return value >= low && value <= high; })) {
    throw Error(ErrorKind::kFailed,
                fmt::format("the array '{}' has a value outside {} to {}", name, +low, +high));
  }
}

void check_floats(const Model& model, const std::string& name, std::ptrdiff_t size, float limit) {
  check_array(model, name, size, -limit, limit);
}

void check_matrix(const Model& model, const std::string& name, int rows, int depth) {
  check_array<std::int8_t>(model, name + ".weights", row_offset(rows, depth), -127, 127);
  check_floats(model, name + ".scales", rows, kWeightLimit);
}

void check_weights(const Model& model, const Graph& graph, const Node& node) {
  const int channels = graph.tensors[node.output].channels;
  for (const CompoundPart& part : compound_parts(graph, node)) {
    const std::string name = array_name(graph, node, part.name);
    if (part.depth > 0) {
      check_matrix(model, name, part.rows, part.depth);
    } else {
      check_floats(model, name, part.rows, name.ends_with("bias") ? kBiasLimit : kWeightLimit);
    }
  }
  if (const auto* block = std::get_if<BlockOp>(&node.op)) {
    const int rows = block->expand_squares() * channels;
    check_floats(model, array_name(graph, node, "depthwise"), row_offset(9, channels), kWeightLimit);
    check_matrix(model, array_name(graph, node, "expand"), rows, channels);
    check_floats(model, array_name(graph, node, "bias"), rows, kBiasLimit);
    check_matrix(model, array_name(graph, node, "project"), block->groups * channels, channels);
  } else if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
    const int rows = linear->phases * channels;
    check_floats(model, array_name(graph, node, "bias"), rows, kBiasLimit);
    for (std::size_t i = 0; i < linear->inputs.size(); ++i) {
      const std::string name = array_name(graph, node, std::to_string(i));
      const int depth = graph.tensors[linear->inputs[i].tensor].channels;
      if (linear->float_weights) {
        check_floats(model, name + ".weights", row_offset(rows, depth), kWeightLimit);
      } else {
        check_matrix(model, name, rows, depth);
      }
    }
  }
}

// Returns how many conditions the model makes.
int check_conditions(const Model& model) {
  const auto width_of = [&](const std::string& name) {
    const int width =
        static_cast<int>(std::min<std::size_t>(model.array<float>(name).size(), kMaxConditionWidth));
    check_floats(model, name, width, kBiasLimit);
    return width;
  };
  const int hidden = width_of("condition.hidden.bias");
  const int count = width_of("condition.output.bias");
  check_floats(model, "condition.hidden.weights", row_offset(hidden, kConditionInputs), kWeightLimit);
  check_floats(model, "condition.output.weights", row_offset(count, hidden), kWeightLimit);
  check_floats(model, "condition.silu", kSiluEntries, kWeightLimit);
  check_floats(model, "condition.limits", 4, kQpCodes);
  return count;
}

// What decides the shapes of a node's weights, besides their sizes.
std::vector<int> signature_of(const Graph& graph, const Node& node) {
  std::vector<int> signature{static_cast<int>(node.op.index()), graph.tensors[node.output].channels};
  if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
    for (const LinearOp::Input& input : linear->inputs)
      signature.push_back(graph.tensors[input.tensor].channels);
  }
  for (const CompoundPart& part : compound_parts(graph, node)) signature.push_back(part.depth);
  return signature;
}

}  // namespace

std::vector<Layer> Model::layers() const {
  std::vector<Layer> layers;
  std::set<std::string> seen;
  for (const Graph& graph : graphs) {
    for (const Node& node : graph.nodes) {
      if (seen.insert(graph.tensors[node.output].name).second) layers.push_back({&graph, &node});
    }
  }
  return layers;
}

void check_model(const Model& model) {
  if (model.graphs.empty() || model.graphs.size() > kMaxGraphs)
    throw Error(ErrorKind::kFailed, "a model needs 1 to 8 graphs");
  const int conditions = check_conditions(model);
  std::map<std::string, std::vector<int>> signatures;
  for (const Graph& graph : model.graphs) {
    check_graph(graph, conditions);
    check_ports(graph);
    for (const Node& node : graph.nodes) {
      const std::string& name = graph.tensors[node.output].name;
      const std::vector<int> signature = signature_of(graph, node);
      if (signatures.try_emplace(name, signature).first->second != signature)
        throw Error(ErrorKind::kFailed, "'" + name + "' has another shape in an earlier graph");
      check_weights(model, graph, node);
    }
  }
  check_array(model, "steps", kQpCodes, 1.0F / 16, 8192.0F);
}

}  // namespace nvc
