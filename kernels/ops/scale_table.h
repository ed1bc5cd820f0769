// The levels by which a latent's scale picks its frequency table.
#pragma once

#include "kernels/ops/context.h"

namespace nvc::ops {

// A scale s, clamped to min..max, has the level trunc((ln s - log_min) * recip). The defaults give 128
// levels.
struct ScaleLevels {
  double min = 0.11;
  double max = 16;
  double log_min = -2.2072749131897207;
  double recip = 25.502706358554043;

  // The scale at which each level starts. No library function enters, so they are the same everywhere. Throws
  // unless there are 1 to 256 levels and `min` has the first.
  [[nodiscard]] std::vector<double> starts() const;
};

// e^x from exactly rounded operations alone, within a few ulp for |x| up to 700.
[[nodiscard]] double portable_exp(double x);

// The levels as thresholds on a device, so that no logarithm is ever taken of a scale.
class ScaleTable {
 public:
  explicit ScaleTable(Context& context, const ScaleLevels& levels = {});

  [[nodiscard]] const ScaleBuckets& buckets() const { return buckets_; }

 private:
  Tensor entries_;
  ScaleBuckets buckets_;
};

}  // namespace nvc::ops
