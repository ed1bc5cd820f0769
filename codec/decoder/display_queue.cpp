#include "codec/decoder/display_queue.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace nvc {

std::optional<std::uint16_t> DisplayQueue::add(const FrameJob& job) {
  waiting_[job.place.index] = {on_frame_ ? job.output : Frame(), job.output_hash};
  if (!job.place.closes_gap()) return std::nullopt;
  // Decoding may start at any keyframe. Between them, a fault that one check misses meets the next.
  if (job.kind() == FrameKind::kIntra) running_hash_ = 0;
  for (; checked_frames_ < job.place.whole_frames; ++checked_frames_) {
    const std::uint64_t hashes[] = {running_hash_, waiting_.at(checked_frames_).hash};
    running_hash_ = XXH3_64bits(hashes, sizeof hashes);
  }
  return static_cast<std::uint16_t>(running_hash_);
}

void DisplayQueue::deliver() {
  while (!waiting_.empty() && waiting_.begin()->first < checked_frames_) {
    const auto entry = waiting_.extract(waiting_.begin());
    if (on_frame_) on_frame_(entry.mapped().frame);
  }
}

}  // namespace nvc
