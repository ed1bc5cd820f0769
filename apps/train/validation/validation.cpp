#include "apps/train/validation/validation.h"

#include <fmt/core.h>

#include "codec/encoder/encoder.h"

namespace nvc::train {
namespace {

constexpr std::array kQualities = {25, 38, 51, 64, kMaxQuality};
// The highest quality has its own figure.
constexpr int kUsualQualities = kQualities.size() - 1;

double log_bits(const Outcome& outcome) { return std::log(outcome.bits + 1); }

// How fast the rate grows with a decibel. The bounds keep flat clips, which have no curve, from deciding.
double slope_between(const Outcome& low, const Outcome& high) {
  const double decibels = std::max(high.weighted_psnr() - low.weighted_psnr(), 0.01);
  return std::clamp((log_bits(high) - log_bits(low)) / decibels, 0.05, 0.5);
}

}  // namespace

std::string Score::text() const {
  return fmt::format("cost {:.5f}, {:+.2f}% bits at equal PSNR, at least {:.1f} dB at -q {}", cost,
                     100 * rate_change, top_psnr, kMaxQuality);
}

Validation::Validation(const Parameters& first, const std::vector<Clip>& excerpts, bool low_delay)
    : low_delay_(low_delay) {
  for (const Clip& clip : excerpts) {
    for (const int quality : kQualities) trials_.push_back({clip, quality});
  }
  first_ = simulate_encodes(first, trials_, low_delay_);
}

Score Validation::score(const std::vector<Outcome>& outcomes) const {
  Score score{.top_psnr = kExactPsnr};
  const auto clips = static_cast<int>(outcomes.size() / kQualities.size());
  const double share = 1.0 / (clips * kUsualQualities);
  for (int clip = 0; clip < clips; ++clip) {
    const Outcome* before = &first_[clip * kQualities.size()];
    const Outcome* now = &outcomes[clip * kQualities.size()];
    for (int i = 0; i < kUsualQualities; ++i) {
      const double slope =
          slope_between(before[std::max(i - 1, 0)], before[std::min(i + 1, kUsualQualities - 1)]);
      const double gain = now[i].weighted_psnr() - before[i].weighted_psnr();
      score.rate_change += share * (log_bits(now[i]) - log_bits(before[i]) - slope * gain);
      score.cost += share * now[i].cost;
    }
    for (const double psnr : now[kUsualQualities].psnr) score.top_psnr = std::min(score.top_psnr, psnr);
  }
  score.rate_change = std::expm1(score.rate_change);
  return score;
}

}  // namespace nvc::train
