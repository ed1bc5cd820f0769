// Rate control: chooses each frame's base QP so that the stream meets an average bitrate (ABR), a decoder's
// buffer (VBV) or both.
//
// Feedback lags by a fixed number of frames, so the choices do not depend on threads or devices.
#pragma once

#include <deque>
#include <span>

#include "codec/encoder/encoder.h"
#include "codec/encoder/rate_model.h"

namespace nvc {

class RateControl {
 public:
  struct Decision {
    int base = 0;
    std::size_t max_bytes = SIZE_MAX;
  };

  RateControl(const VideoFormat& format, const EncoderOptions& options);

  // Takes the quality, or the bitrate if there was one.
  void retarget(const EncoderOptions& options);
  // Sets the first guess of the base, if there is no better one yet.
  void expect_frames_every(double seconds);
  // The stream is known to go on this long after the frames that have forecasts.
  void set_held_seconds(double seconds) { held_seconds_ = seconds; }

  [[nodiscard]] bool is_active() const { return bitrate_ > 0 || max_bitrate_ > 0; }
  // All packets but this many must be reported before each decision.
  [[nodiscard]] std::size_t lag() const { return lag_; }
  // Or all of them. A mini-GOP's first frame of each layer tells what the others will take, and has to wait
  // for the one before it anyway. And nothing can make up for the last frames.
  [[nodiscard]] bool needs_all_reports(bool ends) const { return bitrate_ > 0 && (ends || is_descending_); }
  [[nodiscard]] int likely_base() const { return likely_base_; }

  // `upcoming` starts with the frame to decide on, in coding order. With `ends`, no other frames follow.
  [[nodiscard]] Decision decide(std::span<const FrameForecast> upcoming, bool ends);
  // In coding order. `raised_by` is how many QP codes the frame gave up to fit. Throws if its alpha
  // empties the buffer.
  void report(const Packet& packet, std::size_t exact_bytes, int raised_by);

  [[nodiscard]] const FirstPass& record() const { return record_; }

 private:
  struct Outstanding {
    FrameForecast forecast;
    int base;
    int raised_by = 0;
    double bits = 0;
    FirstPass::Frame costs;
  };

  [[nodiscard]] bool is_anchor(const FrameForecast& frame) const {
    return low_delay_ || frame.frame_class <= 1;
  }
  [[nodiscard]] std::vector<FrameForecast> refined(std::span<const FrameForecast> upcoming) const;
  void learn(const Outstanding& frame);
  [[nodiscard]] double bits_of(std::span<const FrameForecast> frames, int base) const;
  [[nodiscard]] double surplus() const;
  [[nodiscard]] std::vector<FrameForecast> typical_frames(std::span<const FrameForecast> upcoming) const;
  [[nodiscard]] int base_for_bitrate(std::span<const FrameForecast> upcoming, bool ends,
                                     double tolerance) const;
  [[nodiscard]] Decision meet_bitrate(std::span<const FrameForecast> upcoming, bool ends);
  [[nodiscard]] int base_for_screen(std::span<const FrameForecast> upcoming, bool ends);
  [[nodiscard]] bool fits_buffer(std::span<const FrameForecast> upcoming, int base) const;

  double pixels_;
  double bitrate_;
  double max_bitrate_;
  double buffer_size_;   // in bits
  double buffer_level_;  // just after the last packet that was learnt from
  bool has_alpha_;
  bool low_delay_;
  std::size_t lag_;
  bool keeps_record_;
  int likely_base_;
  int anchor_base_ = 0;
  double screen_base_;
  double screen_seconds_ = 0;  // when it last moved
  // Before the end came into sight: a base that looks about as good as the frames then did, and the time.
  int steady_base_ = 0;
  double steady_seconds_ = 0;
  int floor_ = 0;               // the base falls only slowly after a frame that was larger than foreseen
  bool is_descending_ = false;  // from an anchor to the first leaf of its pyramid
  double held_seconds_ = 0;
  std::vector<FirstPass::Frame> first_pass_rest_;  // for each frame, the sums from it on
  std::size_t decided_ = 0;
  double elapsed_ = 0;  // in seconds, of the decided frames
  double balance_ = 0;  // in bits: what those may take, less what the learnt ones took
  std::deque<Outstanding> outstanding_;
  std::size_t reported_ = 0;  // of those
  std::deque<FrameForecast> recent_;
  ForecastCorrection correction_;
  ScreenForecast screens_;
  FirstPass record_;
};

}  // namespace nvc
