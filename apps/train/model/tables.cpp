#include "apps/train/model/tables.h"

#include <algorithm>
#include <numeric>

#include "apps/train/kernels/latent.h"
#include "nn/gates.h"

namespace nvc::train {
namespace {

constexpr int kLevels = 128;
constexpr double kMaxScale = 128;
constexpr double kSkipScale = 0.2;

// Levels lie evenly on this axis: closer at small scales, where the odds of a nonzero symbol change fastest.
double spacing(double scale) { return std::log(scale) - 0.3 / scale; }

double level_of(double scale) {
  return (kLevels - 1) * (spacing(scale) - spacing(kMinScale)) / (spacing(kMaxScale) - spacing(kMinScale));
}

double scale_at(int level) {
  double low = kMinScale;
  double high = kMaxScale;
  while (high - low > 1e-9) (level_of((low + high) / 2) < level ? low : high) = (low + high) / 2;
  return low;
}

// A discretised logistic in rank order, then the escape.
std::vector<int> frequencies_at(double scale) {
  const double width = kLogisticWidth * scale;
  const auto tail = [&](int magnitude) { return 1 / (1 + std::exp((magnitude + 0.5) / width)); };
  std::vector<int> frequencies;
  const auto append = [&](double mass, int times) {
    frequencies.insert(frequencies.end(), times,
                       std::max(static_cast<int>(std::lrint(mass * kFrequencyTotal)), 1));
  };
  const int largest = std::max(1, static_cast<int>(std::lrint(8 * width)));
  append(1 - 2 * tail(0), 1);
  for (int magnitude = 1; magnitude <= largest; ++magnitude) append(tail(magnitude - 1) - tail(magnitude), 2);
  append(2 * tail(largest), 1);
  // The most frequent entries absorb the rounding.
  const int excess = std::reduce(frequencies.begin(), frequencies.end()) - static_cast<int>(kFrequencyTotal);
  for (int i = 0; i < std::abs(excess); ++i)
    frequencies[i % std::max(1, static_cast<int>(width))] -= excess > 0 ? 1 : -1;
  return frequencies;
}

void add_entropy_tables(Model& model) {
  std::vector<std::uint32_t> bounds;
  std::vector<std::uint32_t> firsts{0};
  for (int level = 0; level < kLevels; ++level) {
    bounds.push_back(0);
    for (const int frequency : frequencies_at(scale_at(level))) bounds.push_back(bounds.back() + frequency);
    firsts.push_back(bounds.size());
  }
  std::vector<std::uint8_t> levels;
  for (int entry = 0; entry < kScaleTableSize; ++entry) {
    const auto middle_key =
        reinterpret_bits<float>(kScaleKeyBase + (entry << kScaleKeyShift) + (1 << (kScaleKeyShift - 1)));
    const double level = level_of(scale_of(middle_key - scale_key(0.0F)));
    levels.push_back(std::min<int>(std::lrint(level), kLevels - 1));
  }
  model.arrays["entropy.bounds"] = bounds;
  model.arrays["entropy.firsts"] = firsts;
  model.arrays["entropy.levels"] = levels;
  model.arrays["entropy.skip_below"] =
      std::vector{static_cast<std::uint8_t>(std::ceil(level_of(kSkipScale)))};
}

}  // namespace

void set_limits(Model& model) {
  model.arrays["condition.limits"] = std::vector<float>{kLowestQp, kHighestQp, kLowestGap, kHighestGap};
  model.arrays[kGatesFromArray] = std::vector<std::uint8_t>{qp_code_of(kLowestGatedQp)};
}

void add_tables(Model& model) {
  std::vector<float> silu(kSiluEntries);
  for (int entry = 0; entry < kSiluEntries; ++entry) {
    const double x = entry / 16.0 - 16;
    silu[entry] = static_cast<float>(x / (1 + std::exp(-x)));
  }
  std::vector<float> steps(kQpCodes);
  for (int code = 0; code < kQpCodes; ++code)
    steps[code] =
        static_cast<float>(std::exp2((static_cast<double>(code - kQpZeroCode) / kCodesPerQp - 4) / 6));
  model.arrays["condition.silu"] = silu;
  model.arrays["steps"] = steps;
  set_limits(model);
  add_entropy_tables(model);
}

}  // namespace nvc::train
