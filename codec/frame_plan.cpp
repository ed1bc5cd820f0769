#include "codec/frame_plan.h"

#include <array>
#include <limits>

#include "nn/model.h"

namespace nvc {
namespace {

constexpr int kGroupSize = 32;
constexpr int kKeyframeSeconds = 10;
// QPs above the keyframe's, for P frames and then each depth of B frames.
constexpr std::array kCascade = {3, 5, 7, 9, 10, 11};
constexpr int kMiddleQuality = 50;

int interpolate(int from, int to, int position, int length) {
  return (from * (length - position) + to * position + length / 2) / length;
}

int keyframe_qp_code(int quality) {
  constexpr auto kCodeOf = [](int qp) { return kQpZeroCode + qp * kCodesPerQp; };
  return quality < kMiddleQuality
             ? interpolate(kCodeOf(42), kCodeOf(25), quality, kMiddleQuality)
             : interpolate(kCodeOf(25), kCodeOf(2), quality - kMiddleQuality, kMaxQuality - kMiddleQuality);
}

std::int64_t keyframe_interval(const Rational& frame_rate, int keyint) {
  if (keyint > 0) return keyint;
  if (keyint < 0) return std::numeric_limits<std::int64_t>::max();
  // One more than a whole number of groups leaves no short group before the next keyframe.
  const std::int64_t frames = std::int64_t{kKeyframeSeconds} * frame_rate.num / frame_rate.den;
  return frames < kGroupSize ? maximum<std::int64_t>(frames, 2)
                             : (frames + kGroupSize / 2) / kGroupSize * kGroupSize + 1;
}

}  // namespace

FramePlanner::FramePlanner(const VideoFormat& format, const EncoderOptions& options)
    : quality_(options.quality),
      keyint_(keyframe_interval(format.frame_rate, options.keyint)),
      low_delay_(options.low_delay) {
  if (quality_ < 0 || quality_ > kMaxQuality) throw Error(ErrorKind::kUsage, "the quality must be 0 to 100");
  if (options.keyint < -1) throw Error(ErrorKind::kUsage, "the keyframe interval must be -1 or more");
}

bool FramePlanner::is_keyframe(std::int64_t index) const { return index % keyint_ == 0; }

bool FramePlanner::is_whole_group(std::int64_t first, std::int64_t last) const {
  return low_delay_ || is_keyframe(last) || is_keyframe(last + 1) || last - first + 1 == kGroupSize;
}

int FramePlanner::qp_code_at(int depth) const {
  // Near the top, noise is most of what is coded and references pass on less, so the cascade flattens.
  constexpr int kFlatFrom = 70;
  const int offset = kCascade.at(depth) * kCodesPerQp;
  return keyframe_qp_code(quality_) +
         interpolate(offset, offset / 2, maximum(quality_ - kFlatFrom, 0), kMaxQuality - kFlatFrom);
}

std::vector<PlannedFrame> FramePlanner::plan_group(std::int64_t first, std::int64_t last) const {
  if (is_keyframe(first)) return {{first, FrameKind::kIntra, keyframe_qp_code(quality_)}};
  if (low_delay_) {
    const std::int64_t since_keyframe = first % keyint_;
    const int depth = since_keyframe % 8 == 0 ? 0 : 1 + static_cast<int>(since_keyframe % 2);
    return {{first, FrameKind::kPredicted, qp_code_at(depth)}};
  }
  std::vector<PlannedFrame> plan{{last, FrameKind::kPredicted, qp_code_at(0)}};
  plan_between(first - 1, last, 1, plan);
  return plan;
}

void FramePlanner::plan_between(std::int64_t past, std::int64_t future, int depth,
                                std::vector<PlannedFrame>& plan) const {
  if (future - past < 2) return;
  const std::int64_t middle = (past + future) / 2;
  plan.push_back({middle, FrameKind::kBidirectional, qp_code_at(depth)});
  plan_between(past, middle, depth + 1, plan);
  plan_between(middle, future, depth + 1, plan);
}

}  // namespace nvc
