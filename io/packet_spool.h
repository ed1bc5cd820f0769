// A queue of packets whose memory is bounded: hours of sound may lie between two frames.
#pragma once

#include <cstdio>
#include <deque>
#include <memory>

#include "codec/common/track.h"

namespace nvc {

// First in, first out. What does not fit in memory waits in a temporary file that has no name.
class PacketSpool {
 public:
  [[nodiscard]] bool empty() const { return held_.empty(); }
  [[nodiscard]] const TrackPacket& front() const { return held_.front(); }
  void push(TrackPacket packet);
  TrackPacket pop();

 private:
  void hold(TrackPacket packet);
  void spill(TrackPacket& packet);

  std::deque<TrackPacket> held_;
  std::size_t held_bytes_ = 0;
  std::shared_ptr<std::FILE> file_;
  std::int64_t read_position_ = 0;
  std::int64_t write_position_ = 0;
};

// About the memory that it takes.
[[nodiscard]] std::size_t footprint(const TrackPacket& packet);

}  // namespace nvc
