#include "apps/eval/metrics/metrics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "apps/eval/metrics/ssim.h"

namespace nvc::eval {
namespace {

double decibels(double noise_ratio) {
  return noise_ratio <= 0 ? kMaxDecibels : std::min(-10 * std::log10(noise_ratio), kMaxDecibels);
}

template <class T>
double mean_square(const std::uint8_t* reference, const std::uint8_t* distorted, std::size_t count) {
  const auto* a = reinterpret_cast<const T*>(reference);
  const auto* b = reinterpret_cast<const T*>(distorted);
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto difference = static_cast<std::uint32_t>(std::abs(a[i] - b[i]));
    sum += static_cast<std::uint64_t>(difference * difference);
  }
  return static_cast<double>(sum) / static_cast<double>(count);
}

double plane_psnr(const Frame& reference, const Frame& distorted, int plane) {
  const double peak = reference.layout.max_value();
  return decibels(mean_squared_error(reference, distorted, plane) / (peak * peak));
}

}  // namespace

double mean_squared_error(const Frame& reference, const Frame& distorted, int plane) {
  const FrameLayout& layout = reference.layout;
  const auto measure = layout.bit_depth > 8 ? mean_square<std::uint16_t> : mean_square<std::uint8_t>;
  return measure(reference.plane(plane), distorted.plane(plane),
                 layout.plane_bytes(plane) / layout.sample_bytes());
}

Scores score_frame(const Frame& reference, const Frame& distorted, bool with_ssim) {
  Scores scores;
  const FrameLayout& layout = reference.layout;
  scores.is_identical = std::memcmp(reference.data(), distorted.data(), layout.bytes()) == 0;
  if (layout.alpha) scores.alpha_psnr = plane_psnr(reference, distorted, layout.colour_planes());
  for (int plane = 0; plane < layout.colour_planes(); ++plane) {
    scores[kPsnrY + plane] = plane_psnr(reference, distorted, plane);
    if (!with_ssim) continue;
    const Similarity similarity = plane_similarity(reference, distorted, plane);
    scores[kSsimY + plane] = similarity.ssim;
    scores[kMsSsimY + plane] = similarity.ms_ssim;
  }
  for (const int y : {kPsnrY, kSsimY, kMsSsimY}) {
    double sum = 0;
    double weights = 0;
    for (int plane = 0; plane < layout.colour_planes(); ++plane) {
      sum += plane_weight(layout, plane) * scores[y + plane];
      weights += plane_weight(layout, plane);
    }
    scores[y + 3] = sum / weights;
  }
  return scores;
}

Scores mean_scores(std::span<const Scores> frames) {
  Scores mean;
  const auto mean_of = [&](const auto& figure) {
    double sum = 0;
    for (const Scores& frame : frames) sum += figure(frame);
    return frames.empty() ? kMissing : sum / static_cast<double>(frames.size());
  };
  for (int metric = 0; metric < kMetricCount; ++metric)
    mean[metric] = mean_of([metric](const Scores& frame) { return frame[metric]; });
  mean.alpha_psnr = mean_of([](const Scores& frame) { return frame.alpha_psnr; });
  mean.is_identical = std::ranges::all_of(frames, &Scores::is_identical);
  return mean;
}

double curve_quality(const Scores& scores, int metric) {
  const double value = scores[metric];
  return is_similarity(metric) && !std::isnan(value) ? decibels(1 - value) : value;
}

}  // namespace nvc::eval
