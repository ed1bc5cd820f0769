// Runs a model's graph on pictures of one size.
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
  // For padded pictures of this size. The model must outlive the executor.
  Executor(const DeviceModel& model, Direction direction, int width, int height);

  // For a picture that is no wider and no higher than that.
  void resize(int width, int height);

  // Fill the input ports before each run; it overwrites them.
  [[nodiscard]] const TensorView& tensor(TensorId id) const { return tensors_[id]; }

  // `conditions` is device memory. `on_node`, if set, is called once each node is queued.
  void run(Queue& queue, const float* conditions, const SymbolSource& symbols, StageClock& clock,
           const std::function<void(const Node&)>& on_node = {}) const;

 private:
  [[nodiscard]] LinearArgs linear_args(const LinearOp& op, const NodeWeights& weights,
                                       const float* conditions) const;
  [[nodiscard]] MergeArgs merge_args(const MergeOp& op) const;

  const DeviceModel& model_;
  Direction direction_;
  std::vector<int> schedule_;
  Buffer arena_;
  std::byte* scratch_ = nullptr;  // in the arena, for compound operations
  std::vector<TensorView> tensors_;
};

}  // namespace nvc
