// The Bjøntegaard delta rate between two rate-distortion curves.
#pragma once

#include <string>
#include <vector>

#include "apps/eval/metrics/metrics.h"

namespace nvc::eval {

struct CurvePoint {
  double rate = 0;
  double quality = 0;
};

struct BdRate {
  double percent = kMissing;  // negative is a saving
  double overlap = kMissing;  // the shared part of the joint quality range, 0 to 1
  std::string warning;        // why the figure is missing or doubtful
};

// Interpolates log rate against quality with PCHIP and integrates over the shared range only.
// The points may come in any order; those of missing quality are left out.
[[nodiscard]] BdRate bd_rate(std::vector<CurvePoint> anchor, std::vector<CurvePoint> test);

}  // namespace nvc::eval
