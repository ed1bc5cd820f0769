// Turns timestamps of any quality into the time that passes from frame to frame.
#pragma once

#include <algorithm>
#include <optional>

#include "codec/syntax/frame_order.h"

namespace nvc {

class FrameClock {
 public:
  explicit FrameClock(const VideoFormat& format)
      : tick_(format.time_base.value()), period_(1 / format.frame_rate.value()) {}

  // In seconds since the frame before, and always positive. The first frame gets the nominal period, and so
  // does one whose timestamp stands still, falls or leaps.
  [[nodiscard]] double advance(std::int64_t timestamp) {
    constexpr double kLongestPause = 60;
    constexpr double kMostBorrowed = 1;
    const double stated = last_ ? static_cast<double>(WideTime{timestamp} - *last_) * tick_ : period_;
    last_ = timestamp;
    if (stated < -kMostBorrowed || stated > std::max(kLongestPause, 4 * period_)) return period_;
    // Less than this is a count of frames, or a repeat that was made unique.
    if (stated < std::min(period_ / 16, 0.002)) {
      borrowed_ = std::min(borrowed_ + period_ - stated, kMostBorrowed);
      return period_;
    }
    // After repeated or swapped timestamps, the next ones are as much further apart.
    const double repaid = std::min(borrowed_, 0.9 * stated);
    borrowed_ -= repaid;
    return stated - repaid;
  }

 private:
  double tick_;
  double period_;
  std::optional<std::int64_t> last_;
  double borrowed_ = 0;
};

}  // namespace nvc
