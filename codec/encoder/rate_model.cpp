#include "codec/encoder/rate_model.h"

#include <cmath>

#include "codec/encoder/qp_choice.h"

namespace nvc {
namespace {

// Products, unlike std::pow, are the same on every machine.
constexpr std::array<double, kQpCodes> powers_of(double ratio) {
  std::array<double, kQpCodes> powers{1};
  for (int code = 1; code < kQpCodes; ++code) powers[code] = powers[code - 1] * ratio;
  return powers;
}

// The networks' sizes halve about every five QPs, and those of recorded screens every 25.
constexpr auto kNetworkSizes = powers_of(0.955);
constexpr auto kExactSizes = powers_of(0.991);

}  // namespace

double relative_size(int qp_code) { return kNetworkSizes[clamped(qp_code, 0, kQpCodes - 1)]; }

double relative_exact_size(int base) {
  return kExactSizes[clamped(base, base_qp_code(90), kCoarsestDrawnBase)];
}

// Solves bits * (1 + bits / knee) = linear. IEEE 754 rounds a square root exactly.
double FrameForecast::bits(int base) const {
  const double linear = cost * relative_size(base);
  return (knee > 0 ? 2 * linear / (1 + std::sqrt(1 + 4 * linear / knee)) : linear) +
         exact_cost * relative_exact_size(base);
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
  return {.frame_class = frame_class,
          .cost = bits * (1 + bits / knee) * relative_size(choose_qps(base, frame).qp_code) /
                  relative_size(frame.measured_qp_code) / relative_size(base),
          .knee = knee,
          .is_screen = frame.traits.is_screen(),
          .is_drawn = frame.traits.is_drawn};
}

ScreenForecast::ScreenForecast(double bitrate, int base) {
  constexpr double kTrustedSeconds = 6;
  constexpr double kInterShare = 0.7;
  sums_ = {.seconds = kTrustedSeconds,
           .exact_cost = kTrustedSeconds * kInterShare * bitrate / relative_exact_size(base)};
}

void ScreenForecast::apply(FrameForecast& frame) const {
  frame.cost = sums_.cost * frame.seconds / sums_.seconds;
  frame.exact_cost = sums_.exact_cost * frame.seconds / sums_.seconds;
  frame.knee = 0;
}

void ScreenForecast::learn(const FirstPass::Frame& costs, int base) {
  constexpr double kMemorySeconds = 20;
  const double kept = kMemorySeconds / (kMemorySeconds + costs.seconds);
  sums_ = {sums_.cost * kept + costs.cost, sums_.seconds * kept + costs.seconds,
           sums_.exact_cost * kept + costs.exact_cost};
  network_lead_ =
      network_lead_ * kept + costs.cost * relative_size(base) - costs.exact_cost * relative_exact_size(base);
}

double ForecastCorrection::bits(const FrameForecast& frame, int base) const {
  // A class that has seen little leans on all classes together, and those on the forecast itself. So what was
  // learnt from nearly empty frames has no say on a full one.
  const double forecast = frame.bits(base);
  if (frame.is_screen) return kEmptyPacketBits + forecast;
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
  if (frame.is_screen) return;
  const auto update = [&](Sums& sums, double memory) {
    sums = {sums.actual * memory + maximum(true_bits - kEmptyPacketBits, 0.0),
            sums.forecast * memory + frame.bits(base), sums.bases * memory + frame.bits(base) * base};
  };
  update(classes_.at(frame.frame_class), 0.6);
  update(overall_, 0.95);
}

}  // namespace nvc
