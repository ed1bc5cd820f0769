#include "apps/nvc/encoding/psnr_target.h"

#include <algorithm>
#include <cmath>

#include "apps/common/interrupt.h"
#include "apps/nvc/encoding/psnr_meter.h"
#include "codec/common/damage.h"
#include "codec/encoder/gop.h"
#include "nn/model.h"

namespace nvc::cli {
namespace {

// A keyframe and a mini-GOP.
constexpr std::int64_t kSampleFrames = kMaxMiniGop + 1;
constexpr std::int64_t kShortestPeriod = 4 * kSampleFrames;
constexpr std::int64_t kMostSamples = 40;
// Typical of camera footage.
constexpr double kDecibelsPerQp = 0.55;
// The lookahead, a GPU's frames in flight and reordering together delay a reconstruction by less than this.
constexpr std::int64_t kMostDelay = 176;
// A new quality reaches about this many frames that have been sent already.
constexpr std::int64_t kUsualDelay = 48;
// Quality stays even, although that may miss the target.
constexpr double kMostCorrectionQps = 4;

double qp_of(int quality) { return static_cast<double>(base_qp_code(quality)) / kCodesPerQp; }

int quality_of(double qp) {
  int best = 0;
  for (int quality = 1; quality <= kMaxQuality; ++quality) {
    if (std::abs(qp_of(quality) - qp) < std::abs(qp_of(best) - qp)) best = quality;
  }
  return best;
}

// The real encode reports damage.
std::optional<Frame> read_usable(VideoReader& reader) {
  std::optional<Frame> frame;
  std::ignore = damage_in([&] { frame = reader.read(); });
  throw_if_interrupted();
  return frame;
}

}  // namespace

PsnrTarget::PsnrTarget(double target, const Engine& engine, VideoReader& reader, EncoderOptions options,
                       Progress& progress)
    : target_(target), qp_(qp_of(options.quality)) {
  const std::int64_t expected = reader.expected_frames().value_or(kShortestPeriod);
  period_ = std::max(kShortestPeriod, expected / kMostSamples);
  const std::int64_t offset = std::max<std::int64_t>(std::min(period_, expected) - kSampleFrames, 0) / 2;
  double sum = 0;
  double count = 0;
  for (std::optional<Frame> frame = read_usable(reader); frame;) {
    const auto advance = [&] {
      progress.update(++frames_);
      frame = read_usable(reader);
    };
    if (frames_ % period_ != offset) {
      advance();
      continue;
    }
    // Each sample is coded at the best guess so far.
    options.quality = quality_of(qp_);
    PsnrMeter meter;
    Encoder encoder(
        engine, reader.format(), options, [](const Packet& /*packet*/) { throw_if_interrupted(); },
        [&](const Frame& result) { meter.add_result(result); });
    for (std::int64_t sent = 0; frame && sent < kSampleFrames; ++sent, advance()) {
      meter.add_source(*frame);
      encoder.send(*frame);
    }
    encoder.finish();
    fitting_qps_.push_back(qp_of(options.quality) + (meter.mean() - target) / kDecibelsPerQp);
    if (std::isnan(fitting_qps_.back())) continue;
    sum += fitting_qps_.back();
    qp_ = sum / ++count;
  }
  if (fitting_qps_.empty()) fitting_qps_.push_back(qp_);
  std::ranges::replace_if(
      fitting_qps_, [](double qp) { return std::isnan(qp); }, qp_);
}

int PsnrTarget::first_quality() const { return quality_of(qp_); }

// In dB above the target.
double PsnrTarget::forecast(std::int64_t frame, double qp) const {
  return (fitting_qps_[std::min(frame / period_, std::ssize(fitting_qps_) - 1)] - qp) * kDecibelsPerQp;
}

double PsnrTarget::qp_of_frame(std::int64_t frame) const {
  return qp_of(std::prev(steps_.upper_bound(frame))->second);
}

int PsnrTarget::quality_at(std::int64_t frame, std::int64_t first, const std::vector<double>& reached) {
  if (steps_.empty()) steps_[first] = first_quality();
  const std::int64_t known = std::min(frame - kMostDelay, first + std::ssize(reached));
  const std::int64_t open = frame - kUsualDelay;
  const std::int64_t interval = std::max<std::int64_t>(kMaxMiniGop, frames_ / 200);
  if (known <= first || frame % interval != 0 || frames_ - open < 2 * kUsualDelay)
    return steps_.rbegin()->second;

  // Sums over frames, in dB above the target. What an earlier run coded is taken to be as forecast.
  double excess = 0;
  double surprise = 0;
  for (std::int64_t index = 0; index < first; ++index) excess += forecast(index, qp_);
  for (std::int64_t index = first; index < known; ++index) {
    if (std::isnan(reached[index - first])) continue;
    excess += reached[index - first] - target_;
    surprise += reached[index - first] - target_ - forecast(index, qp_of_frame(index));
  }
  // The first frames say little about the rest.
  const double bias = surprise / static_cast<double>(known - first + 2 * period_);
  for (std::int64_t index = known; index < frames_; ++index)
    excess += forecast(index, index < open ? qp_of_frame(index) : qp_) + bias;
  const double correction = excess / static_cast<double>(frames_ - open) / kDecibelsPerQp;
  return steps_[open] = quality_of(qp_ + std::clamp(correction, -kMostCorrectionQps, kMostCorrectionQps));
}

int PsnrTarget::corrected_quality(int quality, double reached) {
  const double qp = qp_of(quality);
  double slope = kDecibelsPerQp;
  if (last_try_ && last_try_->first != qp)
    slope = std::clamp((last_try_->second - reached) / (qp - last_try_->first), slope / 4, slope * 2);
  last_try_ = {qp, reached};
  return quality_of(qp + (reached - target_) / slope);
}

}  // namespace nvc::cli
