// Finds frames by number or time, and copies a range of them, without decoding. The reader must be able to
// seek.
#pragma once

#include "codec/container/frame_index.h"

namespace nvc {

struct FrameMark {
  std::int64_t number = 0;         // among the shown frames
  std::int64_t time = kMaxTime;    // past the last frame, it stays so
  std::int64_t place = INT64_MAX;  // hidden frames count too
  std::int64_t keyframe = 0;       // the place of the one that it follows
};

// The first shown frame that is before neither. If frames just before it are lost, it has the first one's
// number.
[[nodiscard]] FrameMark find_frame(FrameIndex& index, std::int64_t number, std::int64_t time = -kMaxTime);

// Gives the packets that the frames from `first` up to `end` need, with all other frames hidden, and the
// other tracks trimmed to them. Returns the last frame's duration. Damage near the range throws
// ErrorKind::kDamaged.
std::int64_t cut_stream(ContainerReader& reader, const FrameMark& first, const FrameMark& end,
                        const std::function<void(const Packet&, bool hidden)>& on_packet,
                        const TrackSink& on_track);

}  // namespace nvc
