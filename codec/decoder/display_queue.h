// Puts coded frames back into display order, and keeps the running hash of their pictures.
#pragma once

#include <map>

#include "codec/decoder/frame_job.h"

namespace nvc {

class DisplayQueue {
 public:
  // Without a sink only the hashes are kept.
  explicit DisplayQueue(FrameSink on_frame) : on_frame_(std::move(on_frame)) {}

  // Takes jobs in coding order. If this one closes a gap, returns the check that its packet carries.
  [[nodiscard]] std::optional<std::uint16_t> add(const FrameJob& job);
  // Delivers the frames that the last check covers.
  void deliver();

 private:
  struct Entry {
    Frame frame;
    std::uint64_t hash;
  };

  FrameSink on_frame_;
  std::map<std::int64_t, Entry> waiting_;
  std::int64_t checked_frames_ = 0;
  std::uint64_t running_hash_ = 0;
};

}  // namespace nvc
