// The quality metrics: their names, and their values for one frame or a run of frames.
#pragma once

#include <array>
#include <limits>
#include <span>
#include <string_view>

#include "codec/common/frame.h"

namespace nvc::eval {

// Stands for a figure that was not or cannot be measured. JSON has null for it.
constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
// Also the PSNR of identical planes.
constexpr double kMaxDecibels = 99.9;

// A family of three planes is followed by its combination. RGB's planes are G, B and R, and grey has only Y.
enum Metric {
  kPsnrY,
  kPsnrU,
  kPsnrV,
  kPsnrYuv,
  kSsimY,
  kSsimU,
  kSsimV,
  kSsimYuv,
  kMsSsimY,
  kMsSsimU,
  kMsSsimV,
  kMsSsimYuv,
  kVmaf,
  kVmafNeg,
  kMetricCount
};

struct MetricName {
  std::string_view key;  // in JSON and CSV
  std::string_view label;
};

constexpr std::array<MetricName, kMetricCount> kMetricNames{{
    {"psnr_y", "PSNR Y"},
    {"psnr_u", "PSNR U"},
    {"psnr_v", "PSNR V"},
    {"psnr_yuv", "PSNR YUV"},
    {"ssim_y", "SSIM Y"},
    {"ssim_u", "SSIM U"},
    {"ssim_v", "SSIM V"},
    {"ssim_yuv", "SSIM YUV"},
    {"ms_ssim_y", "MS-SSIM Y"},
    {"ms_ssim_u", "MS-SSIM U"},
    {"ms_ssim_v", "MS-SSIM V"},
    {"ms_ssim_yuv", "MS-SSIM YUV"},
    {"vmaf", "VMAF"},
    {"vmaf_neg", "VMAF NEG"},
}};

struct Scores : std::array<double, kMetricCount> {
  Scores() : array() { fill(kMissing); }

  double alpha_psnr = kMissing;
  // The highest PSNR does not tell: a few errors in a large or deep picture reach it too.
  bool is_identical = false;
};

[[nodiscard]] constexpr bool is_similarity(int metric) { return metric >= kSsimY && metric <= kMsSsimYuv; }

// In a combination: (6Y + U + V) / 8, or the plain mean of G, B and R.
[[nodiscard]] inline double plane_weight(const FrameLayout& layout, int plane) {
  return plane == 0 && layout.is_chroma(1) ? 6 : 1;
}

[[nodiscard]] double mean_squared_error(const Frame& reference, const Frame& distorted, int plane);

// PSNR, and the SSIM families if asked for. The frames have one layout.
[[nodiscard]] Scores score_frame(const Frame& reference, const Frame& distorted, bool with_ssim);

[[nodiscard]] Scores mean_scores(std::span<const Scores> frames);

// The scale on which curves are drawn and compared: similarities become -10 log10(1 - x).
[[nodiscard]] double curve_quality(const Scores& scores, int metric);

}  // namespace nvc::eval
