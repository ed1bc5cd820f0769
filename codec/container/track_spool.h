// A queue for each track, where packets wait for the video.
#pragma once

#include <map>

#include "codec/common/packet_spool.h"

namespace nvc {

class TrackSpool {
 public:
  TrackSpool(const std::vector<Track>& tracks, Rational video_time_base);

  void push(TrackPacket packet);
  // Gives the packets that start before this time of the video, or with `whole` those that end by it too.
  // Each track keeps its order, and the tracks take turns by time.
  void pop_before(std::int64_t time, const TrackSink& sink, bool whole = false);

  // In the video's time base. The start is rounded down, and the end up.
  [[nodiscard]] std::int64_t start_of(const TrackPacket& packet) const;
  [[nodiscard]] std::int64_t end_of(const TrackPacket& packet) const;

 private:
  Rational video_base_;
  std::vector<Rational> bases_;
  std::map<std::size_t, PacketSpool> lanes_;  // of the tracks that have packets here
};

}  // namespace nvc
