// The training step: make a batch, code it, and move the weights.
#pragma once

#include "apps/train/data/footage.h"
#include "apps/train/data/sampler.h"
#include "apps/train/network/batch_coder.h"
#include "apps/train/optimiser/schedule.h"
#include "apps/train/optimiser/soap.h"

namespace nvc::train {

class Trainer {
 public:
  // The parameters and clips must outlive it.
  Trainer(const Parameters& parameters, const std::vector<Clip>& clips, const BatchOptions& options);

  // A GPU may lag by some dozens of steps.
  void step(double learning_rate);
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  // Over the steps since the last call. Waits for them.
  double take_mean_cost();

 private:
  void queue_step();

  const Parameters& parameters_;
  const Compute& compute_;
  BatchOptions options_;
  Sampler sampler_;
  BatchCoder coder_;
  Soap optimiser_;
  Tensor shots_;
  Tensor block_steps_;
  Tensor cost_sum_;
  std::function<void()> run_step_;
  std::int64_t steps_ = 0;
  std::int64_t reported_steps_ = 0;
};

}  // namespace nvc::train
