// SSIM and MS-SSIM as Wang, Simoncelli and Bovik define them, on OpenCV's filters.
#pragma once

#include <string>

#include "apps/eval/metrics/metrics.h"

namespace nvc::eval {

struct Similarity {
  double ssim = kMissing;     // needs 11 samples a side
  double ms_ssim = kMissing;  // five scales from 176 samples a side, four from 88
};

// Empty in a build without OpenCV, where both figures are always missing.
[[nodiscard]] std::string opencv_version();

[[nodiscard]] Similarity plane_similarity(const Frame& reference, const Frame& distorted, int plane);

}  // namespace nvc::eval
