#include "codec/encoder/rate_control.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"
#include "nn/model.h"

namespace nvc {
namespace {

constexpr int kLargestBase = kQpCodes - 1;
constexpr std::size_t kFeedbackLag = 8;

// One pass does not know when the stream ends, so it settles a surplus or a debt over the frames in sight and
// this much more. That keeps either under a tenth of the stream from ten seconds on.
constexpr double kShortestHorizonSeconds = 0.8;
constexpr double kHorizonShareOfElapsed = 0.05;
// A screen's bits come in bursts, so its horizon is a usual keyframe interval.
constexpr double kScreenHorizonSeconds = 10;
// A screen on which the networks lead by this many seconds of the rate is controlled as a camera's video is.
constexpr double kVideoLeadSeconds = 0.25;
// What a screen's keyframe or anchor takes of what the networks would.
constexpr double kDrawnShare = 0.5;
// A frame may exceed its forecast by half, and by this many seconds of the bitrate. Beyond that it is coded
// again.
constexpr double kExcessSeconds = 0.15;
// Higher temporal layers stay near their anchor's QP, and need no such limit. It would delay their
// dependents.
constexpr int kLastLimitedClass = 3;

// What the container adds to a packet: its size and a CRC, and to a keyframe a marker and a number.
constexpr double framing_bytes(double packet_bytes, bool keyframe) {
  return (packet_bytes < 128 ? 3 : packet_bytes < 16384 ? 4 : 5) + (keyframe ? 6 : 0);
}
constexpr double kFramingMarginBytes = 4;

// The lowest base from `from` on at which `is_enough` holds, or the largest. Sizes fall as the base rises.
template <class Test>
int lowest_base(int from, const Test& is_enough) {
  for (int to = kLargestBase; from < to;) {
    const int middle = (from + to) / 2;
    if (is_enough(middle)) {
      to = middle;
    } else {
      from = middle + 1;
    }
  }
  return from;
}

bool is_keyframe(const FrameForecast& frame) { return frame.frame_class == 0; }

double seconds_of(std::span<const FrameForecast> frames) {
  double seconds = 0;
  for (const FrameForecast& frame : frames) seconds += frame.seconds;
  return seconds;
}

}  // namespace

RateControl::RateControl(const VideoFormat& format, const EncoderOptions& options)
    : pixels_(static_cast<double>(format.layout.width) * format.layout.height),
      bitrate_(static_cast<double>(options.bitrate)),
      max_bitrate_(static_cast<double>(options.max_bitrate)),
      buffer_size_(static_cast<double>(options.buffer_bits)),
      buffer_level_(0.9 * buffer_size_),
      has_alpha_(format.layout.alpha),
      low_delay_(options.low_delay),
      lag_(low_delay_ || max_bitrate_ > 0 ? 0 : kFeedbackLag),
      keeps_record_(options.record_first_pass),
      likely_base_(base_qp_code(options.quality)),
      screen_base_(base_qp_code(EncoderOptions().quality)),
      first_pass_rest_(options.first_pass.frames.size() + 1),
      screens_(bitrate_, static_cast<int>(screen_base_)) {
  const DefaultFloatEnvironment environment;
  for (std::size_t at = options.first_pass.frames.size(); at-- > 0;) {
    const FirstPass::Frame& own = options.first_pass.frames[at];
    const FirstPass::Frame& rest = first_pass_rest_[at + 1];
    first_pass_rest_[at] = {rest.cost + own.cost, rest.seconds + own.seconds,
                            rest.exact_cost + own.exact_cost};
  }
}

void RateControl::retarget(const EncoderOptions& options) {
  if (bitrate_ == 0) {
    likely_base_ = base_qp_code(options.quality);
  } else {
    // The surplus or the debt so far stays as it is.
    bitrate_ = static_cast<double>(options.bitrate);
  }
}

void RateControl::expect_frames_every(double seconds) {
  if (bitrate_ == 0 || decided_ > 0) return;
  // Natural video takes about a tenth of a bit a pixel at the default quality.
  const double usual = 0.1 * pixels_ / relative_size(base_qp_code(EncoderOptions().quality));
  const double budget = maximum(bitrate_ * seconds - kEmptyPacketBits, bitrate_ * seconds / 8);
  likely_base_ = lowest_base(0, [&](int base) { return usual * relative_size(base) <= budget; });
}

double RateControl::bits_of(std::span<const FrameForecast> frames, int base) const {
  double bits = 0;
  for (const FrameForecast& frame : frames) bits += correction_.bits(frame, base);
  return bits;
}

double RateControl::surplus() const {
  double bits = balance_;
  for (const Outstanding& frame : outstanding_) bits -= correction_.bits(frame.forecast, frame.base);
  return bits;
}

// What comes next is taken to be like the latest round of the temporal layers.
std::vector<FrameForecast> RateControl::typical_frames(std::span<const FrameForecast> upcoming) const {
  const std::ptrdiff_t round = low_delay_ ? kLowDelayPeriod : kMaxMiniGop;
  std::vector<FrameForecast> frames(recent_.begin(), recent_.end());
  frames.insert(frames.end(), upcoming.begin(), upcoming.end());
  frames.erase(frames.begin(), frames.end() - minimum(round, std::ssize(frames)));
  // After a cut to a plain picture, no frame costs more than its keyframe.
  if (const FrameForecast last = frames.back(); is_keyframe(last)) {
    for (FrameForecast& frame : frames) frame.cost = minimum(frame.cost, last.cost);
  }
  // A lone keyframe will not come again soon. With nothing else to go by, a frame costs a ninth of it.
  if (frames.size() == 1) {
    frames.front().cost /= 9;
  } else if (std::ranges::count_if(frames, is_keyframe) == 1) {
    std::erase_if(frames, is_keyframe);
  }
  return frames;
}

int RateControl::base_for_bitrate(std::span<const FrameForecast> upcoming, bool ends,
                                  double tolerance) const {
  // The frames that are not in sight: `unseen`, so many times over.
  std::vector<FrameForecast> unseen;
  double times = 0;
  const std::size_t first_unseen = decided_ + upcoming.size();
  const bool knows_rest = first_unseen + 1 < first_pass_rest_.size();
  if (!ends && knows_rest) {
    const FirstPass::Frame& rest = first_pass_rest_[first_unseen];
    times = static_cast<double>(first_pass_rest_.size() - 1 - first_unseen);
    unseen = {{.frame_class = kLastLimitedClass,
               .cost = rest.cost / times,
               .seconds = rest.seconds / times,
               .exact_cost = rest.exact_cost / times}};
  } else if (!ends && upcoming.front().is_screen) {
    unseen = {{.seconds = seconds_of(upcoming) / static_cast<double>(upcoming.size()), .is_screen = true}};
    screens_.apply(unseen.front());
    times = maximum(kScreenHorizonSeconds - seconds_of(upcoming), 0.0) / seconds_of(unseen);
  } else if (!ends) {
    unseen = typical_frames(upcoming);
    times = std::max({kShortestHorizonSeconds, kHorizonShareOfElapsed * elapsed_, held_seconds_}) /
            seconds_of(unseen);
  }
  const double share = bitrate_ * (seconds_of(upcoming) + times * seconds_of(unseen));
  // Even deep in debt, frames keep some of their share.
  const double budget = maximum(share + surplus() + tolerance, share / 8);
  // Half a QP code's worth, so that the result is the nearest one.
  constexpr double kRounding = 0.977;
  return lowest_base(0, [&](int base) {
    const double rest =
        knows_rest && !ends ? kEmptyPacketBits + unseen.front().bits(base) : bits_of(unseen, base);
    return (bits_of(upcoming, base) + times * rest) * kRounding <= budget;
  });
}

RateControl::Decision RateControl::meet_bitrate(std::span<const FrameForecast> upcoming, bool ends) {
  const FrameForecast& frame = upcoming.front();
  constexpr int kFloorDecay = 2;
  floor_ = is_keyframe(frame) ? 0 : maximum(floor_ - kFloorDecay, 0);
  int wanted = base_for_bitrate(upcoming, ends, 0);
  // A few last frames, a keyframe perhaps, are not starved to settle a small debt.
  if (ends && wanted > steady_base_) {
    const double tolerance = (first_pass_rest_.size() > 1 ? 0.01 : 0.03) * bitrate_ * steady_seconds_;
    wanted = maximum(steady_base_, base_for_bitrate(upcoming, ends, tolerance));
  }
  int base = maximum(wanted, floor_);
  // B frames that are much finer than their references waste bits, but the last ones have no other use for
  // them.
  constexpr int kLeeway = 4 * kCodesPerQp;
  if (is_anchor(frame)) anchor_base_ = base;
  if (!ends) base = maximum(base, anchor_base_ - kLeeway);
  // Frames that cannot use the rate at any QP, such as black ones, say nothing of those that will follow.
  if (wanted > 0) likely_base_ = base;
  if (!ends) {
    steady_base_ = likely_base_ + kLeeway / 2;
    steady_seconds_ = elapsed_;
  }
  if (frame.frame_class > kLastLimitedClass && !ends) return {base};

  // No forecast sees what it costs to refine a still picture, so an anchor may take what the others leave.
  const double spare = surplus() + bitrate_ * seconds_of(upcoming) - bits_of(upcoming, base);
  const double excess = kExcessSeconds * bitrate_;
  const double limit = 1.5 * correction_.bits(frame, base) +
                       maximum(excess / 4, excess + (is_anchor(frame) || ends ? spare : minimum(spare, 0.0)));
  return {base, static_cast<std::size_t>(minimum(limit / 8, double{UINT32_MAX}))};
}

// A new base costs bits of its own: the palette model learns its letters anew, or the whole screen is
// refined. So between keyframes it moves slowly, and only at anchors. No frame has a limit, since a burst
// that is held back is still to be coded.
int RateControl::base_for_screen(std::span<const FrameForecast> upcoming, bool ends) {
  const FrameForecast& frame = upcoming.front();
  if (is_anchor(frame)) {
    const int wanted = minimum(base_for_bitrate(upcoming, ends, 0), kCoarsestDrawnBase);
    // A low-pass filter. A debt is certain, but the next burst may take a surplus.
    const double seconds = elapsed_ - std::exchange(screen_seconds_, elapsed_);
    screen_base_ += (wanted - screen_base_) * seconds / (seconds + (wanted > screen_base_ ? 4 : 12));
    // A blank start says nothing of what follows, so without a first pass it is no finer than footage would
    // be.
    if (is_keyframe(frame))
      screen_base_ = first_pass_rest_.size() > 1
                         ? wanted
                         : maximum<double>(wanted, minimum<double>(screen_base_, likely_base_));
  }
  return likely_base_ = anchor_base_ = static_cast<int>(std::lround(screen_base_));
}

bool RateControl::fits_buffer(std::span<const FrameForecast> upcoming, int base) const {
  double level = buffer_level_;
  for (const FrameForecast& frame : upcoming) {
    const double refill = max_bitrate_ * frame.seconds;
    if (&frame != &upcoming.front()) level = minimum(buffer_size_, level + refill);
    const double bits = correction_.bits(frame, base);
    // Leaves room for a forecast's error, and slows down as the buffer runs low.
    if (bits > 0.7 * level || (upcoming.size() == 1 && !is_keyframe(frame) && bits > refill + level / 8))
      return false;
    level -= bits;
  }
  return true;
}

std::vector<FrameForecast> RateControl::refined(std::span<const FrameForecast> upcoming) const {
  std::vector<FrameForecast> frames(upcoming.begin(), upcoming.end());
  std::size_t at = decided_;
  const bool has_video = screens_.network_lead() > kVideoLeadSeconds * maximum(bitrate_, max_bitrate_);
  bool is_drawn = !recent_.empty() && recent_.back().is_drawn;
  for (FrameForecast& frame : frames) {
    frame.is_drawn = is_drawn = frame.is_drawn || (frame.is_screen && is_drawn);
    frame.is_screen = is_drawn && !has_video;
    if (++at < first_pass_rest_.size()) {
      // A first pass knows the costs better than any forecast.
      frame.cost = first_pass_rest_[at - 1].cost - first_pass_rest_[at].cost;
      frame.exact_cost = first_pass_rest_[at - 1].exact_cost - first_pass_rest_[at].exact_cost;
      frame.knee = 0;
    } else if (frame.is_screen && frame.frame_class <= (low_delay_ ? 0 : 1)) {
      frame.cost *= kDrawnShare;
      frame.knee *= kDrawnShare;
    } else if (frame.is_screen) {
      screens_.apply(frame);
    }
  }
  return frames;
}

RateControl::Decision RateControl::decide(std::span<const FrameForecast> upcoming, bool ends) {
  for (; outstanding_.size() > (needs_all_reports(ends) ? 0 : lag_); outstanding_.pop_front(), --reported_)
    learn(outstanding_.front());

  const std::vector<FrameForecast> frames = refined(upcoming);
  const FrameForecast& frame = frames.front();
  Decision decision{likely_base_};
  if (bitrate_ > 0)
    decision = frame.is_screen ? Decision{base_for_screen(frames, ends)} : meet_bitrate(frames, ends);
  if (max_bitrate_ > 0) {
    if (decided_ > 0) buffer_level_ = minimum(buffer_size_, buffer_level_ + max_bitrate_ * frame.seconds);
    decision.base = lowest_base(decision.base, [&](int base) { return fits_buffer(frames, base); });
    const double room =
        buffer_level_ / 8 - framing_bytes(buffer_level_ / 8, is_keyframe(frame)) - kFramingMarginBytes;
    decision.max_bytes = minimum(decision.max_bytes, static_cast<std::size_t>(maximum(room, 0.0)));
  }
  is_descending_ =
      is_anchor(frame) || (is_descending_ && frames.size() > 1 && frames[1].frame_class > frame.frame_class);
  outstanding_.push_back({frame, decision.base});
  recent_.push_back(frame);
  if (recent_.size() > kMaxMiniGop) recent_.pop_front();
  ++decided_;
  elapsed_ += frame.seconds;
  balance_ += bitrate_ * frame.seconds;
  return decision;
}

void RateControl::report(const Packet& packet, std::size_t exact_bytes, int raised_by) {
  Outstanding& frame = outstanding_.at(reported_++);
  const auto bytes = static_cast<double>(packet.bytes.size());
  frame.bits = 8 * (bytes + framing_bytes(bytes, packet.keyframe));
  frame.raised_by = raised_by;
  if (has_alpha_ && max_bitrate_ > 0 && frame.bits > buffer_level_) {
    throw Error(
        ErrorKind::kFailed,
        fmt::format("a frame needs {:.0f} bits to keep its alpha's opaque and clear areas, but the decoder's "
                    "buffer has {:.0f}; raise the maximum rate or the buffer size, or leave the alpha out",
                    frame.bits, buffer_level_));
  }
  const double exact_bits = 8 * static_cast<double>(exact_bytes);
  const int base = frame.base + raised_by;
  frame.costs = {maximum(frame.bits - exact_bits - kEmptyPacketBits, 1.0) / relative_size(base),
                 frame.forecast.seconds, exact_bits / relative_exact_size(base)};
  if (keeps_record_) record_.frames.push_back(frame.costs);
}

void RateControl::learn(const Outstanding& frame) {
  const int base = minimum(frame.base + frame.raised_by, kLargestBase);
  balance_ -= frame.bits;
  // Only packets with nothing in them can overdraw it.
  buffer_level_ = maximum(buffer_level_ - frame.bits, 0.0);
  correction_.learn(frame.forecast, base, frame.bits);
  if (frame.forecast.is_drawn && !is_keyframe(frame.forecast)) screens_.learn(frame.costs, base);
  if (frame.raised_by == 0) return;
  floor_ = maximum(floor_, base);
  if (frame.forecast.frame_class <= 1) anchor_base_ = base;
}

}  // namespace nvc
