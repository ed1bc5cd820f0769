#include "kernels/ops/scale_table.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/float_environment.h"

namespace nvc::ops {
namespace {

// The constants are given to ten digits or so, and a scale that is a level's start within that must have it.
constexpr double kSlack = 1e-9;

std::int32_t bits_of(float value) { return reinterpret_bits<std::int32_t>(value); }

std::int32_t first_float_from(double value) {
  const auto nearest = static_cast<float>(value);
  return bits_of(nearest) + (nearest < value ? 1 : 0);
}

}  // namespace

double portable_exp(double x) {
  const double octaves = std::floor(x * 1.4426950408889634 + 0.5);
  const double rest = x - octaves * 0.693147180369123816490 - octaves * 1.90821492927058770002e-10;
  double sum = 1;
  for (int term = 16; term > 0; --term) sum = 1 + sum * rest / term;
  return std::ldexp(sum, static_cast<int>(octaves));
}

std::vector<double> ScaleLevels::starts() const {
  const Checker check("scale levels");
  const DefaultFloatEnvironment environment;
  check.that(min >= 1e-30 && min <= max && max <= 1e30 && std::abs(log_min) < 100 && recip >= 0.01,
             "they need 0 < min <= max, and a positive recip");
  std::vector<double> starts = {portable_exp(log_min)};
  while (true) {
    const double next = portable_exp(log_min + static_cast<double>(starts.size()) / recip);
    if (next * (1 - kSlack) > max) break;
    check.that(starts.size() < 256, "there are more than 256");
    starts.push_back(next);
  }
  check.that(std::abs(starts[0] / min - 1) < 1e-6, "log_min is not the logarithm of min");
  return starts;
}

ScaleTable::ScaleTable(Context& context, const ScaleLevels& levels) {
  const std::vector<double> starts = levels.starts();
  const DefaultFloatEnvironment environment;
  buckets_.lowest = static_cast<float>(levels.min);
  buckets_.highest = reinterpret_bits<float>(first_float_from(levels.max));
  const std::int32_t span = bits_of(buckets_.highest) - bits_of(buckets_.lowest);
  std::vector<std::int32_t> keys;
  std::int32_t gap = 1 << 22;
  for (std::size_t level = 1; level < starts.size(); ++level) {
    const std::int32_t key = first_float_from(starts[level] * (1 - kSlack)) - bits_of(buckets_.lowest);
    if (!keys.empty()) gap = std::min(gap, key - keys.back());
    keys.push_back(key);
  }
  while (2 << buckets_.shift <= gap) ++buckets_.shift;
  buckets_.count = (span >> buckets_.shift) + 1;
  Checker("scale levels")
      .that(gap > 0 && buckets_.count <= kMaxScaleBuckets, "they are too close together for their range");

  const std::int32_t width = 1 << buckets_.shift;
  std::vector<std::int32_t> entries;
  for (std::int32_t first = 0; first <= span; first += width) {
    const auto next = std::upper_bound(keys.begin(), keys.end(), first);
    const std::int32_t carry = next == keys.end() ? 0 : std::max(0, first + width - *next);
    entries.push_back(static_cast<std::int32_t>(next - keys.begin()) * width + carry - first);
  }
  entries_ = context.upload(DType::kI32, {buckets_.count}, entries);
  buckets_.entries = entries_.as<std::int32_t>();
}

}  // namespace nvc::ops
