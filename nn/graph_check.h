// Model files come from anywhere; the kernels check nothing.
#pragma once

#include "nn/graph.h"

namespace nvc {

constexpr int kMaxGraphNodes = 1024;

// Throws, naming the node, unless every kernel can run the graph and a decoder can follow it.
void check_graph(const Graph& graph, int condition_count);

}  // namespace nvc
