// Takes a gradient from a graph's outputs back to its passes, with the codec's own int8 products.
#pragma once

#include <functional>

#include "kernels/gradient/blocks.h"
#include "kernels/gradient/latents.h"
#include "nn/backward/backward_model.h"
#include "nn/executor.h"

namespace nvc {

// It queues the gradient of the node's parameters. The passes come last to first.
using PassVisitor = std::function<void(const Node&, const PassGradients&)>;

class BackwardPass {
 public:
  // All work goes to the one queue, so memory is used again without waiting.
  BackwardPass(Device& device, Queue& queue, const BackwardModel& model)
      : device_(device), queue_(queue), model_(model) {}

  // Makes room for the gradient of one of the executor's outputs, which the caller fills.
  TensorView seed(const Executor& executor, TensorId output);
  void drop_seeds() { gradients_.clear(); }
  // The executor has run the graph. It uses the seeds up.
  void run(const BackwardGraph& graph, const Executor& executor, const PassVisitor& on_pass);

 private:
  struct Temporary {
    TensorView view;
    Buffer memory;
  };

  Temporary temporary(TensorView shape);
  Temporary linear(const Temporary& input, const MatrixView& matrix, int channels,
                   const Temporary& addend = {}, const float* bias = nullptr);
  Temporary depthwise(BlockFilterArgs args);
  Temporary through_block(const BackwardBlock& block, const Temporary& input, const Temporary& by_output);
  void through_linear(const BackwardNode& step, const Executor& executor, const Temporary& by_output);
  void add(TensorId id, const Temporary& gradient);

  Device& device_;
  Queue& queue_;
  const BackwardModel& model_;
  std::vector<Buffer> pool_;  // by size
  std::map<TensorId, Temporary> gradients_;
};

}  // namespace nvc
