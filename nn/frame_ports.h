// The inputs and outputs through which the codec uses a graph. docs/format.md defines their values.
#pragma once

#include "nn/graph.h"

namespace nvc {

// A graph names those that it uses, in any order. It must make the residual; without gates, they are zero.
enum Port : TensorId {
  kDetailPort,
  kDifferencePort,
  kSidePort,
  kSourceResidualPort,  // encoder only
  kFitPort,             // encoder only
  kResidualPort,
  kGatesPort,
  kPortCount,
};

// A graph without nodes that has every port, each as the tensor of its number. Model format 1 implies it.
[[nodiscard]] const Graph& all_ports();

// Nothing if the graph does not use it.
[[nodiscard]] std::optional<TensorId> tensor_of(const Graph& graph, Port port);

// Throws, by name, unless the codec has each of the graph's inputs and outputs in that shape.
void check_ports(const Graph& graph);

}  // namespace nvc
