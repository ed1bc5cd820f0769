// The batch, how long training lasts, its learning rate on the way, and how far it has come.
#pragma once

#include <cstdint>
#include <optional>

#include "nn/model.h"

namespace nvc::train {

// The kernels count in 32 bits.
constexpr double kMaxBatchPixels = 1 << 25;

struct BatchOptions {
  int pictures = 36;
  int side = 256;
  std::uint32_t seed = 0;
  bool eager = false;  // launches each kernel by itself, without a CUDA graph

  [[nodiscard]] double pixels() const { return static_cast<double>(pictures) * side * side; }
};

struct Effort {
  std::int64_t steps = 0;
  double seconds = 0;

  Effort operator+(const Effort& more) const { return {steps + more.steps, seconds + more.seconds}; }
};

// One schedule may be cut into many runs. The functions take what the present run has done.
struct Schedule {
  // It ends at whichever comes first.
  std::optional<double> seconds;
  std::optional<std::int64_t> steps;
  std::optional<double> peak_rate;
  bool fine_tunes = false;  // it began with a trained model
  BatchOptions batch;
  Effort earlier;  // the runs before this one

  // From 0 to 1.
  [[nodiscard]] double progress(const Effort& run) const;
  // It rises in each run while the optimiser gathers its statistics, holds, and falls to nothing.
  [[nodiscard]] double learning_rate(const Effort& run) const;

  // Makes the model a checkpoint that goes on from here, or a plain model if the schedule has ended.
  void save(const Effort& run, Model& model) const;
  // Nothing unless the model is a checkpoint.
  [[nodiscard]] static std::optional<Schedule> saved_in(const Model& model);
};

}  // namespace nvc::train
