// Chooses each frame's base QP so that the stream meets a bitrate, a buffer or both.
//
// Feedback lags by a fixed number of frames, so the choices do not depend on threads or devices.
#pragma once

#include <array>
#include <deque>
#include <span>

#include "codec/encoder/encoder.h"
#include "codec/encoder/source_frame.h"

namespace nvc {

// Intra frames, then each depth.
constexpr int kFrameClasses = 7;

struct FrameForecast {
  int frame_class = 0;
  double bits = 0;  // at a base of zero, and only in proportion to the truth
};

// From the lookahead's measurements, or without them from the frame's size and place.
[[nodiscard]] FrameForecast forecast(const SourceFrame& frame, int base);

class RateControl {
 public:
  struct Decision {
    int base = 0;
    std::size_t max_bytes = SIZE_MAX;
  };

  RateControl(const VideoFormat& format, const EncoderOptions& options);

  // Takes the quality, or the bitrate if there was one.
  void retarget(const EncoderOptions& options);

  [[nodiscard]] bool is_active() const { return frame_budget_ > 0 || refill_ > 0; }
  // All packets but this many must be reported before each decision.
  [[nodiscard]] std::size_t lag() const { return lag_; }
  // No later frames can make up for the last ones, so then every packet must be reported.
  [[nodiscard]] bool is_settling(bool ends) const { return ends && frame_budget_ > 0; }
  [[nodiscard]] int likely_base() const { return base_; }

  // `upcoming` starts with the frame to decide on, in coding order. With `ends`, no other frames follow.
  [[nodiscard]] Decision decide(std::span<const FrameForecast> upcoming, bool ends);
  // In coding order. `raised_by` is how many QP codes the frame gave up to fit.
  void report(std::size_t packet_bytes, int raised_by);

  [[nodiscard]] const FirstPass& record() const { return record_; }

 private:
  struct Outstanding {
    FrameForecast forecast;
    int base;
    double bits = 0;
  };
  // True bits over forecast bits, with a fading memory.
  struct Correction {
    double actual = 0;
    double forecast = 0;
  };

  void learn(const Outstanding& frame);
  [[nodiscard]] double corrected(const FrameForecast& frame) const;
  [[nodiscard]] int base_for_bitrate(std::span<const FrameForecast> upcoming, bool ends) const;
  [[nodiscard]] bool fits_buffer(std::span<const FrameForecast> upcoming, int base) const;

  double frame_rate_;
  double frame_budget_;  // bits
  double refill_;        // bits a frame
  double buffer_size_;
  double buffer_level_;
  std::size_t lag_;
  double memory_;  // of recent costs, from frame to frame; it spans one round of the depths
  bool keeps_record_;
  int quality_base_;
  int base_;
  int group_base_;
  std::vector<double> first_pass_rest_;  // for each frame, its cost and that of all after it
  std::int64_t decided_ = 0;
  double spent_ = 0;
  std::deque<Outstanding> outstanding_;
  std::size_t reported_ = 0;  // of those
  std::array<Correction, kFrameClasses> corrections_;
  Correction overall_;
  double recent_cost_ = 0;
  double recent_frames_ = 0;
  FirstPass record_;
};

}  // namespace nvc
