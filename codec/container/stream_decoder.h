// Decodes a range of a stream's frames, with their audio, and goes on past damage.
#pragma once

#include <limits>

#include "codec/container/container.h"
#include "codec/decoder/recovering_decoder.h"

namespace nvc {

struct FrameRange {
  std::int64_t first = 0;
  std::int64_t end = std::numeric_limits<std::int64_t>::max();  // one past the last
};

struct StreamSinks {
  NumberedFrameSink on_frame;
  // Only for damage that touches the range.
  LossSink on_loss;
  // Optional. A packet comes before the first frame that starts after it.
  TrackSink on_audio;
  // Optional. Once it is true, what has been read is delivered and the rest does not count as lost.
  std::function<bool()> is_cancelled;
};

// The reader stands anywhere before the range's keyframe. Packets before that keyframe are not decoded.
// Returns the duration of the last frame delivered, or 0 if that is unknown.
std::int64_t decode_stream(const Engine& engine, ContainerReader& reader, const FrameRange& range,
                           const StreamSinks& sinks, const DecoderOptions& options = {});

}  // namespace nvc
