#include "codec/encoder/rate_model.h"

#include <cmath>

#include "codec/encoder/qp_choice.h"
#include "nn/model.h"

namespace nvc {

double relative_size(int qp_code) {
  // Sizes halve about every five QPs. Products, unlike std::pow, are the same on every machine.
  static constexpr auto kSizes = [] {
    std::array<double, kQpCodes> sizes{1};
    for (int code = 1; code < kQpCodes; ++code) sizes[code] = sizes[code - 1] * 0.955;
    return sizes;
  }();
  return kSizes[clamped(qp_code, 0, kQpCodes - 1)];
}

// Solves bits * (1 + bits / knee) = linear. IEEE 754 rounds a square root exactly.
double FrameForecast::bits(int base) const {
  const double linear = cost * relative_size(base);
  return knee > 0 ? 2 * linear / (1 + std::sqrt(1 + 4 * linear / knee)) : linear;
}

FrameForecast forecast(const SourceFrame& frame, int base) {
  // Fitted on held-out clips.
  constexpr std::array<double, kFrameClasses> kTruthOverEstimate = {0.85, 0.85, 0.55, 0.55, 0.55, 0.5, 0.45};
  // At a bit a pixel most coefficients are coded already, so a finer step only lengthens them.
  constexpr double kKneeBitsPerCell = 64;
  const int frame_class = frame.plan.kind == FrameKind::kIntra ? 0 : 1 + frame.plan.layer;
  const auto cells = static_cast<int>(frame.cells().size());
  std::int64_t sixteenths = cells;
  for (int cell = 0; cell < cells; ++cell) sixteenths += frame.estimated_bits(cell);
  const double bits = kTruthOverEstimate.at(frame_class) * static_cast<double>(sixteenths) / 16;
  const double knee = kKneeBitsPerCell * cells;
  return {frame_class,
          bits * (1 + bits / knee) * relative_size(choose_qps(base, frame).qp_code) /
              relative_size(frame.measured_qp_code) / relative_size(base),
          knee};
}

double ForecastCorrection::bits(const FrameForecast& frame, int base) const {
  // A class that has seen little leans on all classes together, and those on the forecast itself. So what was
  // learnt from nearly empty frames has no say on a full one.
  const double forecast = frame.bits(base);
  const double prior = forecast / 4 + 1;
  const double overall = (overall_.actual + prior) / (overall_.forecast + prior);
  const Sums& own = classes_.at(frame.frame_class);
  const double ratio = (own.actual + prior * overall) / (own.forecast + prior);
  // Noise costs nothing until the step falls below it, and then all that was forecast. So a low ratio holds
  // only near the base at which it was seen.
  constexpr double kTrustedCodes = 18 * kCodesPerQp;
  const double doubt =
      clamped((overall_.bases / (overall_.forecast + 1e-9) - base) / kTrustedCodes, 0.0, 1.0);
  return kEmptyPacketBits + forecast * (ratio + maximum(1 - ratio, 0.0) * doubt);
}

void ForecastCorrection::learn(const FrameForecast& frame, int base, double true_bits) {
  const auto update = [&](Sums& sums, double memory) {
    sums = {sums.actual * memory + maximum(true_bits - kEmptyPacketBits, 0.0),
            sums.forecast * memory + frame.bits(base), sums.bases * memory + frame.bits(base) * base};
  };
  update(classes_.at(frame.frame_class), 0.6);
  update(overall_, 0.95);
}

}  // namespace nvc
