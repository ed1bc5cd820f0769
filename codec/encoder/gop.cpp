#include "codec/encoder/gop.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "nn/model.h"

namespace nvc {
namespace {

constexpr int kRateWeight = 200;

void add_between(std::int64_t l0, std::int64_t l1, int layer, std::vector<PlannedFrame>& mini_gop) {
  if (l1 - l0 < 2) return;
  const std::int64_t middle = (l0 + l1) / 2;
  mini_gop.push_back({middle, FrameKind::kBidirectional, layer, l0, l1, 2});
  add_between(l0, middle, layer + 1, mini_gop);
  add_between(middle, l1, layer + 1, mini_gop);
}

// Whether at most this many temporal layers lie above the frame.
bool is_near_leaves(const PlannedFrame& frame, int layers) {
  return frame.kind == FrameKind::kBidirectional && frame.l1 - frame.l0 <= 2 << layers;
}

// 0 for a keyframe or an anchor, 1 for a middle frame and 2 for a leaf.
int class_rank(const PlannedFrame& frame) {
  // Only in low delay do P frames lie above layer 0. None is a leaf, since the next frame refers to it.
  if (frame.kind != FrameKind::kBidirectional) return minimum(frame.layer, 1);
  return is_near_leaves(frame, 1) ? 2 : is_near_leaves(frame, 3) ? 1 : 0;
}

bool is_slow(Preset preset) { return preset == Preset::kSlow || preset == Preset::kSlower; }

// The time goes to the few frames that the others inherit from. The numbers are tuned on held-out clips.
FrameEffort fast_effort(const PlannedFrame& frame) {
  if (!is_near_leaves(frame, 2)) return {{{{{2, 1, 0}, {2, 1, 0}, {2, 0}, {1, 0}}}, kRateWeight, 10}};
  // Only the leaves come without the lookahead's hints.
  const int reach = is_near_leaves(frame, 0) ? 2 : 1;
  FrameEffort effort{{.reaches = {{{reach, 0}, {reach, 0}, {reach}, {0}}}, .lasting_sixteenths = 13}};
  if (is_near_leaves(frame, 1)) effort.least_coded_energy = is_near_leaves(frame, 0) ? 4 : 2;
  return effort;
}

FrameEffort lossy_effort(Preset preset, bool low_delay, const PlannedFrame& frame) {
  if (preset == Preset::kPlain || (preset == Preset::kFast && low_delay)) return {MotionPlan::quick()};
  if (preset == Preset::kFast) return fast_effort(frame);
  MotionPlan plan{MotionPlan::thorough().reaches, kRateWeight};
  if (is_slow(preset)) {
    // Down and up the trees: splits make room for merges.
    plan.rd_refine = {{8, 2}, {4, 2}, {2, 2}};
    for (int sweep = 0; sweep < 2; ++sweep)
      plan.rd_refine.insert(plan.rd_refine.end(), {{2, 1}, {4, 1}, {8, 1}, {4, 1}, {2, 1}, {1, 1}});
    plan.rd_refine.push_back({2, 1});
  } else if (!low_delay) {
    plan.reaches = MotionPlan::moderate().reaches;
    plan.lasting_sixteenths = 12;
    // These few frames hold most of the bits.
    if (!is_near_leaves(frame, 2)) plan.rd_refine = {{4, 1}, {2, 1}, {1, 0}, {2, 1}, {4, 1}, {8, 1}};
  }
  FrameEffort effort{plan, true};
  if (preset == Preset::kSlower) effort.refinement = std::array{48, 16, 6}.at(class_rank(frame));
  // Low delay has no time for it.
  if (preset == Preset::kSlow && !low_delay && class_rank(frame) == 0) effort.refinement = 12;
  return effort;
}

}  // namespace

FramePlanner::FramePlanner(const VideoFormat& format, const EncoderOptions& options)
    : keyint_(options.keyint), nominal_rate_(format.frame_rate.value()), low_delay_(options.low_delay) {}

// By default about ten seconds, at the rate at which frames have come since the last keyframe.
std::int64_t FramePlanner::keyframe_interval() const {
  constexpr double kUsualSeconds = 10;
  constexpr double kShortestSeconds = 6.5;
  constexpr double kLongestSeconds = 15;
  if (keyint_ != 0) return keyint_ > 0 ? keyint_ : std::numeric_limits<std::int64_t>::max();
  const std::int64_t age = planned_ - last_keyframe_;
  const double seconds = clock_ - keyframe_time_;
  const double rate =
      seconds > 0 ? static_cast<double>(age + std::ssize(times_) - 1) / seconds : nominal_rate_;
  // The tenth covers rounded timestamps.
  auto frames = static_cast<std::int64_t>(minimum(kUsualSeconds * rate + 0.1, 1e9));
  // One more than a whole number of mini-GOPs leaves no short one before the next keyframe.
  if (frames >= kMaxMiniGop) frames = (frames + kMaxMiniGop / 2) / kMaxMiniGop * kMaxMiniGop + 1;
  // Where the rate changes, its mean says little.
  const auto early = std::ranges::lower_bound(times_, keyframe_time_ + kShortestSeconds);
  const auto late = std::ranges::lower_bound(times_, keyframe_time_ + kLongestSeconds);
  if (early != times_.begin()) frames = maximum(frames, age + (early - times_.begin()));
  if (late != times_.end()) frames = minimum(frames, age + (late - times_.begin()));
  return maximum<std::int64_t>(frames, 2);
}

std::int64_t FramePlanner::longest_mini_gop() const {
  if (planned_ == 0) return 0;
  const auto longest = clamped<std::int64_t>(keyframe_interval() - (planned_ - last_keyframe_), 0,
                                             low_delay_ ? 1 : kMaxMiniGop);
  return forced_keyframes_.empty() ? longest : minimum(longest, *forced_keyframes_.begin() - planned_);
}

PlannedFrame FramePlanner::anchor(std::int64_t length) const {
  if (length == 0) return {planned_, FrameKind::kIntra, 0, planned_, planned_, 0};
  const std::int64_t l0 = planned_ - 1;
  if (!low_delay_) return {l0 + length, FrameKind::kPredicted, 0, l0, l0, 1};
  // Every eighth frame is the best, and is the L1 reference of those that follow.
  constexpr int kRestoringPeriod = 5 * kLowDelayPeriod;
  const std::int64_t age = planned_ - last_keyframe_;
  const int layer = age % kLowDelayPeriod == 0 ? 0 : 1 + static_cast<int>(age % 2);
  return {planned_,
          FrameKind::kPredicted,
          layer,
          l0,
          last_keyframe_ + maximum<std::int64_t>(age - 2, 0) / kLowDelayPeriod * kLowDelayPeriod,
          2,
          age % kRestoringPeriod == 0};
}

std::vector<PlannedFrame> FramePlanner::take_mini_gop(std::int64_t length) {
  std::vector mini_gop{anchor(length)};
  add_between(planned_ - 1, mini_gop.front().index, 1, mini_gop);
  if (length == 0) last_keyframe_ = planned_;
  forced_keyframes_.erase(planned_);
  planned_ += std::ssize(mini_gop);
  if (length == 0 && !times_.empty()) keyframe_time_ = times_.front();
  times_.erase(times_.begin(), times_.begin() + minimum(std::ssize(mini_gop), std::ssize(times_)));
  return mini_gop;
}

int base_qp_code(int quality) {
  constexpr int kMiddle = kMaxQuality / 2;
  const int end = qp_code_of(quality < kMiddle ? 55 : 9);
  const int away = std::abs(quality - kMiddle);
  return (qp_code_of(37) * (kMiddle - away) + end * away + kMiddle / 2) / kMiddle;
}

int usual_qp_code(int base, const PlannedFrame& frame) {
  // In QPs below the base.
  constexpr int kIntraBonus = 11;
  // Errors too small for a step go uncoded, so only a finer one brings back a keyframe's quality.
  constexpr int kRestoringBonus = 13;
  constexpr std::array kLayerBonus = {8, 6, 4, 2, 1, 0};
  // At fine steps noise is most of what is coded and references pass on less, so bonuses shrink to half.
  constexpr int kHalvedAt = qp_code_of(9);
  constexpr int kSpan = qp_code_of(25) - kHalvedAt;
  const int inter_bonus = frame.restores ? kRestoringBonus : kLayerBonus.at(frame.layer);
  const int bonus = kCodesPerQp * (frame.kind == FrameKind::kIntra ? kIntraBonus : inter_bonus);
  return maximum(0, base - bonus * (kSpan + clamped(base - kHalvedAt, 0, kSpan)) / (2 * kSpan));
}

int graph_for(const Model& model, const PlannedFrame& frame, int heavier_by) {
  constexpr std::array kInterGraphs = {"anchor", "middle", "leaf"};
  const int rank = clamped(class_rank(frame) - heavier_by, 0, 2);
  const char* const name = frame.kind == FrameKind::kIntra ? "keyframe" : kInterGraphs.at(rank);
  const auto found = std::ranges::find(model.graphs, name, &Graph::name);
  return found == model.graphs.end() ? 0 : static_cast<int>(found - model.graphs.begin());
}

Analysis analysis_for(const EncoderOptions& options) {
  if (options.low_delay || options.lossless || options.preset == Preset::kPlain) return Analysis::kNone;
  return options.preset == Preset::kFast ? Analysis::kReferences : Analysis::kAll;
}

bool is_analysed(const PlannedFrame& frame, Analysis analysis) {
  return analysis == Analysis::kAll || (analysis == Analysis::kReferences && !is_near_leaves(frame, 0));
}

MotionPlan lookahead_plan(Preset preset) {
  if (preset == Preset::kFast) return {MotionPlan::rough().reaches, kRateWeight, 13};
  return {(is_slow(preset) ? MotionPlan::thorough() : MotionPlan::moderate()).reaches, kRateWeight};
}

FrameEffort frame_effort(const EncoderOptions& options, const PlannedFrame& frame) {
  if (options.lossless)
    return {{(options.preset == Preset::kFast ? MotionPlan::quick() : MotionPlan::thorough()).reaches}};
  FrameEffort effort = lossy_effort(options.preset, options.low_delay, frame);
  if (options.preset != Preset::kPlain) {
    effort.projects_motion = true;
    // The highest layer is half of the decoder's matching, for a quarter of its gain.
    effort.matches_references =
        options.preset != Preset::kFast && (options.preset != Preset::kMedium || !is_near_leaves(frame, 0));
    // The frames between inherit it through their temporal fields.
    effort.seeks_global_motion = options.low_delay ? frame.layer == 0 : !is_near_leaves(frame, 1);
  }
  // This keeps 4:4:4 within twice the time of 4:2:0.
  if (frame.layer > 0) effort.detail_share = 0.3F;
  return effort;
}

}  // namespace nvc
