// Reads and converts an input on a thread of its own, while the encoder works.
#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "apps/common/task_queue.h"
#include "io/video_reader.h"

namespace nvc::cli {

// Packets of the other tracks, or a frame, or with neither the input's end.
struct Arrival {
  std::vector<TrackPacket> packets;
  std::optional<Frame> frame;
  std::optional<std::string> damage;  // that ended the input
};

class ReadAhead {
 public:
  // It holds up to `depth` arrivals. The reader is its own until it is gone, and then gives no more.
  ReadAhead(VideoReader& reader, std::size_t depth);
  ~ReadAhead() { reader_.abandon(); }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  // The packets that start no later than a frame come before it, whatever the depth.
  [[nodiscard]] Arrival next();

 private:
  [[nodiscard]] Arrival read();

  VideoReader& reader_;
  std::size_t depth_;
  std::optional<Arrival> held_;  // until its packets have gone
  bool has_ended_ = false;
  std::deque<std::future<Arrival>> arrivals_;
  TaskQueue tasks_;
};

}  // namespace nvc::cli
