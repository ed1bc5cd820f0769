// Where each packet's frame stands in output order, its timestamp, and what it refers to.
#pragma once

#include <vector>

#include "codec/syntax/packet_syntax.h"

namespace nvc {

// Timestamps wrap round, so that no stream can overflow them.
using WideTime = __int128;

// How long this many frames last at the nominal frame rate, in the time base.
[[nodiscard]] WideTime nominal_ticks(const VideoFormat& format, std::int64_t frames);

// Frames are numbered in output order.
struct FramePlace {
  std::int64_t index = 0;
  std::int64_t timestamp = 0;
  std::int64_t l0 = -1;  // -1 for an intra frame
  std::int64_t l1 = -1;  // for a P frame with one reference, L0 again
  std::int64_t age = 0;  // in frames since the keyframe
  // No later packet has a frame before this one.
  std::int64_t settled = 0;
  std::int64_t long_term = -1;  // -1 if it has no long-term reference
  int kept_in = -1;             // the slot in which it stays as one, if any
  bool halved = false;          // it is coded at half size, as its references are

  [[nodiscard]] bool is_next_in_output() const { return settled > index; }
};

// A mini-GOP's anchor, a P frame, leaps ahead of all coded frames. B frames then fill the earliest gap until
// none is left. Version 2 packets tell their place, so those that are missing can be passed over.
class FrameOrder {
 public:
  explicit FrameOrder(const VideoFormat& format) : format_(format) {}

  // The header that puts the next packet's frame there. `second` is a P frame's L1 reference, if it has one.
  [[nodiscard]] FrameHeader describe(FrameKind kind, std::int64_t index, std::optional<std::int64_t> second,
                                     std::int64_t timestamp) const;
  // Takes the next packet. If no such frame can come now, it throws ErrorKind::kDamaged and changes nothing.
  FramePlace advance(const CodedFrame& frame);
  // Where advance() would put a keyframe that came next.
  [[nodiscard]] std::int64_t keyframe_index(const FrameHeader& header) const;
  // Whether a keyframe's picture order count or time shows that no packet is missing before this index.
  [[nodiscard]] bool is_on_time(const FrameHeader& keyframe, std::int64_t index) const;
  // Makes this the next frame's index.
  void restart_at(std::int64_t index);
  // One past the latest frame so far.
  [[nodiscard]] std::int64_t end() const { return latest().index + 1; }

 private:
  struct Mark {
    std::int64_t index;
    std::int64_t timestamp;
  };

  [[nodiscard]] bool has_gap() const { return !ahead_.empty(); }
  [[nodiscard]] const Mark& latest() const { return has_gap() ? ahead_.front() : last_settled_; }
  [[nodiscard]] int usual_distance() const;
  [[nodiscard]] Mark predict(std::int64_t distance) const;
  [[nodiscard]] int frames_until(int order, std::int64_t from) const;
  [[nodiscard]] std::int64_t second_reference(const FrameHeader& header) const;
  void catch_up_with_anchor(const FrameHeader& header);
  void catch_up_with_b_frame(const FrameHeader& header);
  FramePlace place_keyframe(const FrameHeader& header);
  FramePlace place_inter_frame(const FrameHeader& header);

  VideoFormat format_;
  std::optional<std::int64_t> keyframe_;
  std::int64_t keyframe_time_ = 0;
  std::int64_t order_origin_ = 0;  // a frame whose picture order count is 0
  FramePlace anchor_;              // of the latest intra or P frame
  Mark last_settled_{-1, 0};
  std::vector<Mark> ahead_;  // the nearest is last
};

}  // namespace nvc
