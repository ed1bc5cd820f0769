#include "codec/encoder/rate_control.h"

#include "codec/encoder/qp_choice.h"
#include "kernels/runtime/float_environment.h"
#include "nn/model.h"

namespace nvc {
namespace {

constexpr int kLargestBase = kQpCodes - 1;
constexpr std::size_t kFeedbackLag = 8;
// The most that the container adds to a packet.
constexpr std::size_t kFramingBytes = 20;
constexpr std::size_t kUsualFramingBytes = 4;
// One pass spreads a surplus or a debt over the frames in sight, and this many more.
constexpr double kUnseenFrames = 24;

// The lowest base at which `is_enough` holds, or the largest.
template <class Test>
int lowest_base(int from, const Test& is_enough) {
  int base = from;
  while (base < kLargestBase && !is_enough(base)) ++base;
  return base;
}

// What coding at this QP code costs, relative to a code of zero.
double relative_size(int qp_code) {
  // Sizes halve about every five QPs. Products, unlike std::pow, are the same on every machine.
  static constexpr auto kSizes = [] {
    std::array<double, kQpCodes> sizes{1};
    for (int code = 1; code < kQpCodes; ++code) sizes[code] = sizes[code - 1] * 0.955;
    return sizes;
  }();
  return kSizes[clamped(qp_code, 0, kQpCodes - 1)];
}

}  // namespace

FrameForecast forecast(const SourceFrame& frame, int base) {
  // Both are fitted on held-out clips. The second is in bits a cell, at the default quality.
  constexpr std::array<double, kFrameClasses> kTruthOverEstimate = {0.85, 0.85, 0.55, 0.55, 0.55, 0.5, 0.45};
  constexpr std::array<double, kFrameClasses> kUsualBits = {42, 18, 10, 6.5, 4.2, 2.6, 1.4};
  const int frame_class = frame.plan.kind == FrameKind::kIntra ? 0 : 1 + frame.plan.layer;
  const int cells = cell_grid(frame.picture.view).size();
  if (frame.cells().empty())
    return {frame_class,
            kUsualBits.at(frame_class) * cells / relative_size(base_qp_code(EncoderOptions().quality))};
  std::int64_t sixteenths = cells;
  for (int cell = 0; cell < cells; ++cell) sixteenths += frame.estimated_bits(cell);
  const double bits = kTruthOverEstimate.at(frame_class) * static_cast<double>(sixteenths) / 16;
  return {frame_class, bits * relative_size(choose_qps(base, frame).qp_code) /
                           relative_size(frame.measured_qp_code) / relative_size(base)};
}

RateControl::RateControl(const VideoFormat& format, const EncoderOptions& options)
    : frame_rate_(format.frame_rate.value()),
      frame_budget_(static_cast<double>(options.bitrate) / frame_rate_),
      refill_(static_cast<double>(options.max_bitrate) / frame_rate_),
      buffer_size_(static_cast<double>(options.buffer_bits)),
      buffer_level_(0.9 * buffer_size_),
      lag_(options.low_delay || refill_ > 0 ? 0 : kFeedbackLag),
      memory_(options.low_delay ? 0.9 : 0.98),
      keeps_record_(options.record_first_pass),
      quality_base_(base_qp_code(options.quality)),
      base_(quality_base_) {
  if (frame_budget_ > 0) {
    // Natural video takes about a tenth of a bit a pixel at the default quality.
    const double usual = 0.1 * format.layout.width * format.layout.height /
                         relative_size(base_qp_code(EncoderOptions().quality));
    base_ = lowest_base(0, [&](int base) { return usual * relative_size(base) <= frame_budget_; });
  }
  group_base_ = base_;
  first_pass_rest_.resize(options.first_pass.costs.size() + 1);
  for (std::size_t frame = options.first_pass.costs.size(); frame-- > 0;)
    first_pass_rest_[frame] = first_pass_rest_[frame + 1] + options.first_pass.costs[frame];
}

void RateControl::retarget(const EncoderOptions& options) {
  const DefaultFloatEnvironment environment;
  if (frame_budget_ == 0) {
    base_ = quality_base_ = base_qp_code(options.quality);
    return;
  }
  // The surplus or the debt so far stays as it is.
  const double budget = static_cast<double>(options.bitrate) / frame_rate_;
  spent_ += (budget - frame_budget_) * static_cast<double>(decided_);
  frame_budget_ = budget;
}

double RateControl::corrected(const FrameForecast& frame) const {
  // A class that has seen little leans on all classes together, and those on the forecast itself.
  const double prior = frame.bits * relative_size(base_) / 4;
  const double overall = (overall_.actual + prior) / (overall_.forecast + prior);
  const Correction& own = corrections_.at(frame.frame_class);
  return frame.bits * (own.actual + prior * overall) / (own.forecast + prior);
}

int RateControl::base_for_bitrate(std::span<const FrameForecast> upcoming, bool ends) const {
  double cost = 0;
  auto frames = static_cast<double>(upcoming.size());
  for (const FrameForecast& frame : upcoming) cost += corrected(frame);
  const std::int64_t unseen = std::ssize(first_pass_rest_) - 1 - decided_ - std::ssize(upcoming);
  if (!ends && unseen > 0) {
    cost += first_pass_rest_[decided_ + upcoming.size()];
    frames += static_cast<double>(unseen);
  } else if (!ends) {
    // What comes next is taken to cost what frames have cost lately, or else what those in sight do.
    cost += kUnseenFrames * (recent_frames_ > 1 ? recent_cost_ / recent_frames_ : cost / (frames + 8));
    frames += kUnseenFrames;
  }
  double left = frame_budget_ * (static_cast<double>(decided_) + frames) - spent_;
  for (const Outstanding& frame : outstanding_) left -= corrected(frame.forecast) * relative_size(frame.base);
  // Even deep in debt, frames keep some of their share.
  left = maximum(left, frame_budget_ * frames / 8);
  return lowest_base(0, [&](int base) { return cost * relative_size(base) * 0.977 <= left; });
}

bool RateControl::fits_buffer(std::span<const FrameForecast> upcoming, int base) const {
  double level = buffer_level_;
  for (const FrameForecast& frame : upcoming) {
    const double bits = corrected(frame) * relative_size(base);
    // Leaves room for a forecast's error, and slows down as the buffer runs low.
    if (bits > 0.7 * level || (upcoming.size() == 1 && frame.frame_class > 0 && bits > refill_ + level / 8))
      return false;
    level = minimum(buffer_size_, level - bits + refill_);
  }
  return true;
}

RateControl::Decision RateControl::decide(std::span<const FrameForecast> upcoming, bool ends) {
  std::vector<FrameForecast> frames(upcoming.begin(), upcoming.end());
  // A first pass knows the costs better than any forecast.
  for (std::size_t i = 0, at = decided_; i < frames.size() && at + 1 < first_pass_rest_.size(); ++i, ++at)
    frames[i].bits = first_pass_rest_[at] - first_pass_rest_[at + 1];
  for (; outstanding_.size() > (is_settling(ends) ? 0 : lag_); outstanding_.pop_front(), --reported_)
    learn(outstanding_.front());

  base_ = frame_budget_ > 0 ? base_for_bitrate(frames, ends) : quality_base_;
  // B frames that stray far from their references waste bits.
  constexpr int kLeeway = 4 * kCodesPerQp;
  if (lag_ == 0 || frames.front().frame_class <= 1) group_base_ = base_;
  base_ = clamped(base_, group_base_ - kLeeway, group_base_ + kLeeway);
  Decision decision{base_};
  if (refill_ > 0) {
    decision.base = lowest_base(base_, [&](int base) { return fits_buffer(frames, base); });
    decision.max_bytes = maximum(static_cast<std::size_t>(buffer_level_ / 8), kFramingBytes) - kFramingBytes;
  }
  outstanding_.push_back({frames.front(), decision.base});
  ++decided_;
  return decision;
}

void RateControl::report(std::size_t packet_bytes, int raised_by) {
  Outstanding& frame = outstanding_.at(reported_++);
  frame.bits = 8.0 * static_cast<double>(packet_bytes + kUsualFramingBytes);
  frame.base += raised_by;
  if (keeps_record_) record_.costs.push_back(frame.bits / relative_size(frame.base));
}

void RateControl::learn(const Outstanding& frame) {
  spent_ += frame.bits;
  buffer_level_ = minimum(buffer_size_, buffer_level_ - frame.bits + refill_);
  const double forecast = frame.forecast.bits * relative_size(frame.base);
  const auto update = [&](Correction& correction, double memory) {
    correction = {correction.actual * memory + frame.bits, correction.forecast * memory + forecast};
  };
  update(corrections_.at(frame.forecast.frame_class), 0.7);
  update(overall_, 0.95);
  recent_cost_ = recent_cost_ * memory_ +
                 frame.bits / relative_size(frame.base) / (frame.forecast.frame_class == 0 ? 8 : 1);
  recent_frames_ = recent_frames_ * memory_ + 1;
}

}  // namespace nvc
