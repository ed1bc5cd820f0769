// Where each packet's frame stands in display order, and what it refers to.
#pragma once

#include <vector>

#include "codec/encoder/gop.h"
#include "codec/syntax/packet_syntax.h"

namespace nvc {

// Frames are numbered in display order.
struct FramePlace {
  std::int64_t index = 0;
  std::int64_t timestamp = 0;
  std::int64_t past = -1;    // -1 for an intra frame
  std::int64_t future = -1;  // for a P frame: its second reference, or the past one again
  // How many frames are whole, without a gap, once this one is coded.
  std::int64_t whole_frames = 0;

  [[nodiscard]] bool closes_gap() const { return whole_frames > index; }
};

// A P frame leaps ahead of all coded frames, and B frames fill the earliest gap until none is left.
class FrameOrder {
 public:
  explicit FrameOrder(const VideoFormat& format);

  // The header that puts the next packet's frame there; its QP is left to the caller.
  [[nodiscard]] FrameHeader describe(const PlannedFrame& frame, std::int64_t timestamp) const;
  // Takes the next packet. Throws ErrorKind::kDamaged if no such frame can come now.
  FramePlace advance(const FrameHeader& header);

  [[nodiscard]] std::int64_t whole_frames() const { return last_whole_.index + 1; }
  [[nodiscard]] bool has_gap() const { return !ahead_.empty(); }

 private:
  struct Mark {
    std::int64_t index;
    std::int64_t timestamp;
  };

  [[nodiscard]] std::int64_t resolve(SecondReference second) const;
  [[nodiscard]] int usual_distance() const;
  [[nodiscard]] std::int64_t predict_timestamp(FrameKind kind, int distance) const;

  // One period of the frame rate, in the time base.
  std::int64_t period_numerator_;
  std::int64_t period_denominator_;
  FramePlace anchor_;  // of the latest intra or P frame
  Mark last_whole_{-1, 0};
  std::vector<Mark> ahead_;  // the nearest is last
};

}  // namespace nvc
