// The batch, how long training lasts, and its learning rate on the way.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace nvc::train {

struct BatchOptions {
  int pictures = 36;
  int side = 256;
  std::uint32_t seed = 0;
  bool eager = false;  // launches each kernel by itself, without a CUDA graph

  [[nodiscard]] double pixels() const { return static_cast<double>(pictures) * side * side; }
};

struct Schedule {
  // It ends at whichever comes first.
  std::optional<double> seconds;
  std::optional<std::int64_t> steps;
  std::optional<double> peak_rate;
  bool resumed = false;
  BatchOptions batch;

  // From 0 to 1.
  [[nodiscard]] double progress(std::int64_t step, double elapsed) const {
    if (steps && step >= *steps) return 1;
    const double by_steps = steps ? static_cast<double>(step) / static_cast<double>(*steps) : 0;
    return std::min(1.0, std::max(by_steps, seconds ? elapsed / *seconds : 0));
  }

  // It rises while the optimiser gathers its statistics, holds, and falls to nothing.
  [[nodiscard]] double learning_rate(std::int64_t step, double progress) const {
    const auto done = static_cast<double>(step + 1);
    const double warmth = std::min(1.0, std::max(done / 300, progress / 0.1));
    const double length = steps && !seconds ? static_cast<double>(*steps) : done / std::max(progress, 1e-6);
    return peak_rate.value_or(suitable_peak(length)) * warmth * std::min(1.0, (1 - progress) / 0.8);
  }

 private:
  // A trained model loses what a high rate shakes out of it unless the run is long enough to win it back.
  [[nodiscard]] double suitable_peak(double length) const {
    if (!resumed) return 1.5e-3 * std::pow(std::min(1.0, 2500 / length), 0.2);
    return 5e-4 *
           std::sqrt(std::min(1.0, length / 1e5) * std::min(1.0, batch.pixels() / BatchOptions().pixels()));
  }
};

}  // namespace nvc::train
