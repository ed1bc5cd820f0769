// What the codec would make of whole clips, as the trainer computes it.
#pragma once

#include <array>

#include "apps/train/data/footage.h"
#include "apps/train/network/parameters.h"
#include "apps/train/validation/outcome.h"

namespace nvc::train {

struct Trial {
  Clip clip;
  int quality = 0;
};

// By plane: the mean over the frames.
[[nodiscard]] std::array<double, 3> psnr_between(const Clip& a, const Clip& b);

// Follows the encoder's plan for one keyframe. Clips of one size and length are coded as a batch.
[[nodiscard]] std::vector<Outcome> simulate_encodes(const Parameters& parameters,
                                                    const std::vector<Trial>& trials, bool low_delay);

}  // namespace nvc::train
