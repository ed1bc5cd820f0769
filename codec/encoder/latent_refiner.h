// Latent refinement: searches for symbols that cost less than the analysis network's, by gradient steps
// through the decoder's network. It changes nothing for a decoder.
#pragma once

#include <deque>

#include "codec/common/engine.h"
#include "kernels/picture/kernels.h"
#include "nn/backward/backward_pass.h"
#include "nn/conditions.h"

namespace nvc {

// What all of an encoder's refiners share.
struct RefinementModel {
  explicit RefinementModel(const Engine& engine);

  // About what a refiner takes.
  [[nodiscard]] int bytes_per_pixel() const;

  BackwardModel backward;
  Buffer rates;  // a SymbolRate for each entry of the frequency tables
};

class LatentRefiner {
 public:
  // For padded pictures of up to this size.
  LatentRefiner(const Engine& engine, const RefinementModel& model, Queue& queue, int width, int height);

  struct Task {
    int graph;               // one of the backward model's
    const Executor& inputs;  // of that graph, with its ports filled
    FrameConditions conditions;
    Prediction prediction;
    PictureView source;
    int iterations;
  };
  // Returns whether it has found symbols that cost less, in bits and errors together.
  [[nodiscard]] bool refine(const Task& task);
  // Then, for each pass in turn, gives a latent of one group that quantises to those symbols.
  [[nodiscard]] TensorView next_latent();

 private:
  void start(const Task& task);
  [[nodiscard]] SoftPass soft_pass(const Node& node) const;
  void run_node(int index, bool starts);
  void measure_errors(const Task& task);
  [[nodiscard]] double cost(const Task& task);
  void iterate(const Task& task, int iteration);

  const Engine& engine_;
  const RefinementModel& model_;
  Queue& queue_;
  StageClock clock_;
  BackwardPass backward_;
  std::map<int, Executor> executors_;
  Buffer conditions_;
  Buffer variables_;
  Buffer moments_;  // Adam's two
  Buffer costs_;    // of each patch's errors, then of each run's symbols

  // Of the frame in hand.
  const BackwardGraph* graph_ = nullptr;
  Executor* executor_ = nullptr;
  std::map<TensorId, std::ptrdiff_t> firsts_;  // where each pass starts among the variables
  std::deque<TensorView> latents_;
  std::ptrdiff_t symbols_ = 0;
  std::ptrdiff_t patches_ = 0;
  SoftPass annealing_;  // only its sharpness, noise and seed
};

}  // namespace nvc
