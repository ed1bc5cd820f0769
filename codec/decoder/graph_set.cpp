#include "codec/decoder/graph_set.h"

#include "kernels/picture/kernels.h"
#include "kernels/runtime/error.h"
#include "nn/model.h"

namespace nvc {
namespace {

std::size_t shared_arena_bytes(const Model& model, Direction direction, int width, int height) {
  std::size_t bytes = 0;
  for (const Graph& graph : model.graphs)
    bytes = maximum(bytes, Executor::arena_bytes(graph, direction, width, height));
  return bytes;
}

std::vector<std::uint32_t> largest_passes(const Model& model, int width, int height) {
  std::vector<std::uint32_t> sizes;
  for (const Graph& graph : model.graphs) {
    std::size_t pass = 0;
    for (const Node& node : graph.nodes) {
      if (!std::holds_alternative<LatentOp>(node.op)) continue;
      if (pass == sizes.size()) sizes.push_back(0);
      sizes[pass] = maximum(
          sizes[pass], static_cast<std::uint32_t>(graph.tensors[node.output].shape(width, height).size()));
      ++pass;
    }
  }
  return sizes;
}

}  // namespace

// Packed active blocks are whole ones.
GraphSet::GraphSet(const Engine& engine, Direction direction, const FrameLayout& layout) {
  const int width = round_up(layout.width, kStepBlock);
  const int height = round_up(layout.height, kStepBlock);
  arena_ = engine.device().allocate(shared_arena_bytes(engine.model(), direction, width, height));
  executors_.reserve(engine.model().graphs.size());
  for (const Graph& graph : engine.model().graphs)
    executors_.emplace_back(engine.weights(), graph, direction, width, height, arena_);
  pass_sizes_ = largest_passes(engine.model(), width, height);
}

int GraphSet::bytes_per_pixel(const Model& model, Direction direction) {
  constexpr int kSide = 512;
  constexpr std::size_t kBytesPerSymbol = 7;
  std::size_t bytes = shared_arena_bytes(model, direction, kSide, kSide);
  for (const std::uint32_t symbols : largest_passes(model, kSide, kSide)) bytes += kBytesPerSymbol * symbols;
  return static_cast<int>(bytes / kSide / kSide);
}

Executor& GraphSet::executor(int graph) {
  if (graph >= std::ssize(executors_))
    throw Error(ErrorKind::kDamaged, "it names a graph that the model lacks");
  return executors_[graph];
}

}  // namespace nvc
