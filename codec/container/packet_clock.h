// Follows a stream's packets without decoding them: their times, their output order, and which are hidden.
#pragma once

#include <map>

#include "codec/container/container.h"

namespace nvc {

// A frame's `place` counts hidden frames too, and its `number` does not.
class PacketClock {
 public:
  using OrderSink = std::function<void(std::int64_t number, std::int64_t timestamp, bool hidden)>;

  // The sink gets the frames in output order. After a lost one it waits for a keyframe.
  explicit PacketClock(const VideoFormat& format, OrderSink on_frame = {})
      : format_(format), on_frame_(std::move(on_frame)) {}

  // Takes the packets in order, from any keyframe on, and returns their timestamps. While packets cannot be
  // read, time stands still.
  std::int64_t add(const StreamPacket& packet) {
    return add(packet, packet.number, packet.hidden, packet.hidden_before);
  }
  std::int64_t add(const Packet& packet, std::int64_t position, bool hidden = false,
                   std::int64_t hidden_before = 0);

  // Of the shown frames since the last keyframe; before any, of those before it.
  [[nodiscard]] std::int64_t latest_time() const { return latest_time_; }
  // Whether a frame waits for one before it.
  [[nodiscard]] bool has_gap() const { return !waiting_.empty() || is_lost_; }
  // These hold for places up to the last frame that the sink has got, or that a decoder has given.
  [[nodiscard]] bool is_hidden(std::int64_t place) const;
  [[nodiscard]] std::int64_t number_of(std::int64_t place) const;

 private:
  void start_gop(std::int64_t place, std::int64_t hidden_before);

  VideoFormat format_;
  OrderSink on_frame_;
  std::function<FrameInfo(const Packet&)> inspect_;
  bool is_lost_ = true;
  std::int64_t keyframe_ = 0;
  std::int64_t next_place_ = 0;
  std::int64_t time_ = 0;
  std::int64_t latest_time_ = -kMaxTime;
  std::map<std::int64_t, std::int64_t> waiting_;  // timestamps by place
  std::vector<std::int64_t> hidden_;              // places, rising
  std::map<std::int64_t, std::int64_t> unseen_;  // by keyframe: the hidden frames before it that did not come
};

// One period of the frame rate, in the time base; at least 1.
[[nodiscard]] inline std::int64_t frame_period(const VideoFormat& format) {
  return std::max<std::int64_t>(
      1, rescale_time(1, {format.frame_rate.den, format.frame_rate.num}, format.time_base));
}

}  // namespace nvc
