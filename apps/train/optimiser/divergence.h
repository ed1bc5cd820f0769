// Watches the cost, since a diverged model must not replace the last good checkpoint.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/runtime/error.h"

namespace nvc::train {

class DivergenceGuard {
 public:
  // Takes the mean cost of the pictures since the last call. Throws if training has diverged.
  void check(double cost, double pictures) {
    // The mean cost of this many never doubles by chance.
    constexpr double kTellingPictures = 2000;
    if (pictures < kTellingPictures) return;
    lowest_ = std::min(lowest_, cost);
    if (cost < 2 * lowest_) return;
    throw Error(ErrorKind::kFailed, fmt::format("training diverged, from a cost of {:.3f} to {:.3f}, and "
                                                "nothing more was saved; try a lower --learning-rate",
                                                lowest_, cost));
  }

 private:
  double lowest_ = HUGE_VAL;
};

}  // namespace nvc::train
