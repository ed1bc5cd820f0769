// The timestamps of a stream's packets, for code that passes them on without decoding them.
#pragma once

#include "codec/common/damage.h"
#include "codec/decoder/decoder.h"

namespace nvc {

class PacketClock {
 public:
  explicit PacketClock(const VideoFormat& format) : format_(format) {}

  // Takes the packets in order, from any keyframe on. From a bad one to the next keyframe, time stands still.
  std::int64_t timestamp_of(const Packet& packet) {
    if (packet.keyframe) inspect_ = make_packet_inspector(format_);
    if (inspect_ && damage_in([&] { time_ = inspect_(packet).timestamp; })) inspect_ = nullptr;
    return time_;
  }

 private:
  VideoFormat format_;
  std::function<FrameInfo(const Packet&)> inspect_;
  std::int64_t time_ = 0;
};

}  // namespace nvc
