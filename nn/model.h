// A model in host memory: its graphs, their weights, and the tables that stand in for transcendentals.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/runtime/error.h"
#include "nn/graph.h"
#include "nn/packed_arrays.h"

namespace nvc {

// Frame headers hold the QP as a code: QP = code / 3 - 8.
constexpr int kQpCodes = 256;
constexpr int kCodesPerQp = 3;
constexpr int kQpZeroCode = 24;

constexpr int qp_code_of(int qp) { return kQpZeroCode + qp * kCodesPerQp; }

constexpr int kMaxGraphs = 8;

// A node with weights of its own.
struct Layer {
  const Graph* graph;
  const Node* node;

  [[nodiscard]] const std::string& name() const { return graph->tensors[node->output].name; }
};

struct Model {
  using Array = std::variant<std::vector<std::int8_t>, std::vector<std::uint8_t>, std::vector<std::uint32_t>,
                             std::vector<float>>;

  std::vector<Graph> graphs;            // a packet names one by its place
  std::map<std::string, Array> arrays;  // docs/model-format.md lists them
  std::uint64_t hash = 0;               // of the file
  // The coded form of those int8 arrays that have one. It is saved for as long as it decodes to the array.
  std::map<std::string, TrellisArray> trellises;
  // The float arrays that are saved in 16 bits, for as long as that loses nothing.
  std::set<std::string> halves;

  template <class T>
  [[nodiscard]] const std::vector<T>& array(const std::string& name) const {
    const auto found = arrays.find(name);
    const auto* values = found == arrays.end() ? nullptr : std::get_if<std::vector<T>>(&found->second);
    if (values == nullptr)
      throw Error(ErrorKind::kFailed, "the array '" + name + "' is missing or of another type");
    return *values;
  }

  // The nodes of all graphs; of those that share a name, and so their weights, only the first.
  [[nodiscard]] std::vector<Layer> layers() const;

  // The quantiser step in 8-bit levels.
  [[nodiscard]] float step(int qp_code) const { return array<float>("steps")[qp_code]; }
};

// What a node's arrays are called: "<output>.<part>".
[[nodiscard]] inline std::string array_name(const Graph& graph, const Node& node, const std::string& part) {
  return graph.tensors[node.output].name + "." + part;
}

// Throws unless each graph is sound, and every array that they need has the right size and values small
// enough that nothing computed from them can overflow.
void check_model(const Model& model);

}  // namespace nvc
