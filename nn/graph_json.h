// The graph as the model file spells it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "nn/graph.h"

namespace nvc {

// Refuses, by name, operations and attributes that this version does not know. Follow it with check_graph().
[[nodiscard]] Graph graph_from_json(const nlohmann::json& description);
// Model format 1 lists only the nodes, and implies every port.
[[nodiscard]] Graph graph_from_nodes(const nlohmann::json& nodes);
[[nodiscard]] nlohmann::json graph_to_json(const Graph& graph);

// Such as "linear" or "block".
[[nodiscard]] std::string operation_name(const Node& node);

}  // namespace nvc
