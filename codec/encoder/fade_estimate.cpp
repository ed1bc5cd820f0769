#include "codec/encoder/fade_estimate.h"

#include <cmath>
#include <numeric>

namespace nvc {

LumaOctiles luma_octiles(const HostPlane& luma) {
  constexpr int kSpacing = 4;
  std::array<int, 256> counts{};
  const int samples = ceil_div(luma.width * luma.height, kSpacing);
  for (int at = 0; at < samples; ++at)
    ++counts[minimum(luma.at(kSpacing * at, 0) >> (luma.bit_depth - 8), 255)];
  LumaOctiles octiles{};
  // In eighths of a sample.
  for (int value = 0, rank = 0; value < std::ssize(counts); ++value) {
    for (const int end = rank + 8 * counts[value]; rank < end;) {
      const int taken = minimum(end - rank, samples - rank % samples);
      octiles.at(rank / samples) += static_cast<float>(value * taken) / static_cast<float>(samples);
      rank += taken;
    }
  }
  return octiles;
}

ReferenceWeight guess_weight(const LumaOctiles& reference, const LumaOctiles& frame) {
  const auto mean = [](const LumaOctiles& octiles) {
    return std::accumulate(octiles.begin(), octiles.end(), 0.0F) / 8;
  };
  const float from = mean(reference);
  const float to = mean(frame);
  // The small start keeps the gain of a flat reference at one.
  float covariance = 0.01F;
  float variance = 0.01F;
  for (std::size_t i = 0; i < frame.size(); ++i) {
    covariance += (reference[i] - from) * (frame[i] - to);
    variance += (reference[i] - from) * (reference[i] - from);
  }
  const int gain = clamped(static_cast<int>(std::lround(kUnitGain * covariance / variance)), 0, kMaxGain);
  const float slope = static_cast<float>(gain) / kUnitGain;
  float change = 0;
  float rest = 0;
  for (std::size_t i = 0; i < frame.size(); ++i) {
    change += std::abs(frame[i] - reference[i]) / 8;
    rest += std::abs(frame[i] - to - slope * (reference[i] - from)) / 8;
  }
  if (change < 1 || rest > change / 3) return {};
  return {gain, static_cast<int>(std::lround(4 * (to - 128 - slope * (from - 128))))};
}

}  // namespace nvc
