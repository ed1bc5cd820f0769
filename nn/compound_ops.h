// The graph's DepthConv and SubpelConv2x, each as a few int8 linear layers and channel-wise steps.
#pragma once

#include <span>

#include "kernels/table.h"
#include "nn/graph.h"

namespace nvc {

// A matrix's arrays are "<name>.weights" and "<name>.scales", after the node's name.
struct CompoundPart {
  std::string name;
  int rows = 0;
  int depth = 0;  // 0 for a vector of floats
};

// Matrices and vectors, each in the order that run_compound() takes them. None for the other operations.
[[nodiscard]] std::vector<CompoundPart> compound_parts(const Graph& graph, const Node& node);

// The working memory that the node needs for padded pictures of this size.
[[nodiscard]] std::size_t compound_scratch_bytes(const Graph& graph, const Node& node, int width, int height);

struct CompoundRun {
  const KernelTable& kernels;
  Queue& queue;
  std::span<const TensorView> tensors;
  TensorView output;
  std::span<const MatrixView> matrices;
  std::span<const float* const> vectors;
  std::byte* scratch;
};

void run_compound(const CompoundRun& run, const DepthConvOp& op);
void run_compound(const CompoundRun& run, const SubpelConvOp& op);

}  // namespace nvc
