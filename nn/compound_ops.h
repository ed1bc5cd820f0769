// The graph's blocks, DepthConv and SubpelConv2x, each as the few kernels that it takes.
#pragma once

#include <span>

#include "kernels/table.h"
#include "nn/device_model.h"

namespace nvc {

// A matrix's arrays are "<name>.weights" and "<name>.scales", after the node's name.
struct CompoundPart {
  std::string name;
  int rows = 0;
  int depth = 0;  // 0 for a vector of floats
};

// Matrices and vectors, each in the order that run_compound() takes them. None for the other operations, and
// for a block only what a hard DepthConv adds.
[[nodiscard]] std::vector<CompoundPart> compound_parts(const Graph& graph, const Node& node);

// The working memory that the node needs for padded pictures of this size.
[[nodiscard]] std::size_t compound_scratch_bytes(const Graph& graph, const Node& node, int width, int height);

struct CompoundRun {
  const KernelTable& kernels;
  Queue& queue;
  std::span<const TensorView> tensors;
  TensorView output;
  const NodeWeights& weights;
  std::byte* scratch;
};

void run_compound(const CompoundRun& run, const BlockOp& op);
void run_compound(const CompoundRun& run, const DepthConvOp& op);
void run_compound(const CompoundRun& run, const SubpelConvOp& op);

}  // namespace nvc
