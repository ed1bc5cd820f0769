// Decodes a range of a stream's frames, with the other tracks' packets, and goes on past damage.
#pragma once

#include <limits>

#include "codec/container/shown_frames.h"

namespace nvc {

// Hidden frames do not count.
struct FrameRange {
  std::int64_t first = 0;
  std::int64_t end = std::numeric_limits<std::int64_t>::max();  // one past the last
};

struct StreamSinks {
  ShownFrameSink on_frame;
  // Only for damage that touches the range.
  LossSink on_loss;
  // Optional. Packets are trimmed to the range, and come near the frames that they go with.
  TrackSink on_track;
  // Optional. Once it is true, what has been read is delivered and the rest does not count as lost.
  std::function<bool()> is_cancelled;
};

// Seeks to the range, or reads up to it without decoding. Throws ErrorKind::kFailed if it lies past the end.
// Returns the duration of the last frame delivered, or 0 if that is unknown.
std::int64_t decode_stream(const Engine& engine, ContainerReader& reader, const FrameRange& range,
                           const StreamSinks& sinks, const DecoderOptions& options = {});

}  // namespace nvc
