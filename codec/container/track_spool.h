// A queue for each track, where packets wait for the video. Hours of sound may lie between two frames, so
// what exceeds a few megabytes waits in a temporary file.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "codec/common/track.h"
#include "codec/container/temporary_file.h"

namespace nvc {

class TrackSpool {
 public:
  TrackSpool(const std::vector<Track>& tracks, Rational video_time_base);

  void push(TrackPacket packet);
  // Gives the packets that start before this time of the video, or with `whole` those that end by it too.
  // Each track keeps its order, and the tracks take turns by time.
  void pop_before(std::int64_t time, const TrackSink& sink, bool whole = false);
  void pop_all(const TrackSink& sink) { pop_before(kMaxTime + 1, sink); }

  // In the video's time base. The start is rounded down, and the end up.
  [[nodiscard]] std::int64_t start_of(const TrackPacket& packet) const;
  [[nodiscard]] std::int64_t end_of(const TrackPacket& packet) const;

 private:
  // Packets pass from the tail, perhaps through the file, to the head, in runs.
  struct Lane {
    std::deque<TrackPacket> head;
    std::deque<std::pair<std::int64_t, std::size_t>> spilled;  // offsets and sizes
    std::vector<TrackPacket> tail;
    std::size_t tail_bytes = 0;
  };

  void refill(Lane& lane);

  Rational video_base_;
  std::vector<Rational> bases_;
  std::map<std::size_t, Lane> lanes_;  // of the tracks that have packets here
  std::size_t head_bytes_ = 0;
  std::unique_ptr<TemporaryFile> file_;
  std::size_t spilled_runs_ = 0;
};

}  // namespace nvc
