// Between seconds, frames and ticks.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codec/common/frame.h"

namespace nvc {

// At this rate the frames last that many seconds. It is `nominal` if that is off by at most `slack` frames.
[[nodiscard]] inline Rational mean_frame_rate(std::int64_t frames, double seconds, Rational nominal,
                                              double slack = 0.5) {
  const auto count = static_cast<double>(frames);
  if (frames <= 0 || seconds <= 0 || std::abs(seconds * nominal.value() - count) <= slack) return nominal;
  // Exact to the millisecond while the terms stay small enough for every reader of Y4M.
  const double scale = std::min(1000.0, 1e8 / std::max(count, seconds));
  const auto term = [&](double value) { return std::max(1, static_cast<int>(std::lround(value * scale))); };
  const int divisor = std::gcd(term(count), term(seconds));
  return {term(count) / divisor, term(seconds) / divisor};
}

// The first tick that is not before this time. Matroska rounds times to milliseconds, which is no reason to
// pass a frame over.
[[nodiscard]] inline std::int64_t first_tick_at(double seconds, Rational time_base) {
  const double tick = time_base.value();
  return std::llround(std::min(std::ceil((seconds - std::min(0.0005, tick / 2)) / tick), 0x1p55));
}

}  // namespace nvc
