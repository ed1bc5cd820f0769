// Runs one of a model's graphs on pictures of one size.
#pragma once

#include <functional>

#include "kernels/runtime/stage_clock.h"
#include "nn/device_model.h"

namespace nvc {

// Queues the work that finds a pass's symbols, by quantising or by decoding, and says where they will be.
// A decoder gets a latent without data.
using SymbolSource =
    std::function<LatentPass(const TensorView& parameters, const TensorView& latent, const PassMask& mask)>;

class Executor {
 public:
  // For padded pictures of this size. The model and its graph must outlive the executor. Those that never run
  // at once may share an arena of at least arena_bytes().
  Executor(const DeviceModel& model, const Graph& graph, Direction direction, int width, int height,
           Buffer arena = {});

  [[nodiscard]] static std::size_t arena_bytes(const Graph& graph, Direction direction, int width,
                                               int height);

  // For a picture that is no wider and no higher than that.
  void resize(int width, int height);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  // Fill the inputs before each run; it overwrites them.
  [[nodiscard]] const TensorView& tensor(TensorId id) const { return tensors_[id]; }
  // Right after a hard DepthConv, it starts with the result of that block's first product.
  [[nodiscard]] std::byte* scratch() const { return scratch_; }

  // `conditions` is device memory. `on_node`, if set, is called once each node is queued.
  void run(Queue& queue, const float* conditions, const SymbolSource& symbols, StageClock& clock,
           const std::function<void(const Node&)>& on_node = {}) const;
  // Just one of the graph's nodes, whose inputs must still be there.
  void run_node(Queue& queue, int index, const float* conditions, const SymbolSource& symbols,
                StageClock& clock) const;

 private:
  [[nodiscard]] LinearArgs linear_args(const LinearOp& op, const NodeWeights& weights,
                                       const float* conditions) const;
  [[nodiscard]] MergeArgs merge_args(const MergeOp& op) const;

  const DeviceModel& model_;
  const Graph& graph_;
  Direction direction_;
  std::vector<int> schedule_;
  std::vector<const NodeWeights*> weights_;  // by node
  Buffer arena_;
  std::byte* scratch_ = nullptr;  // in the arena, for compound operations
  std::vector<TensorView> tensors_;
};

}  // namespace nvc
