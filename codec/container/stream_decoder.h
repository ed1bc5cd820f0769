// Decodes a range of a stream's frames, with the other tracks' packets, and goes on past damage.
#pragma once

#include <limits>

#include "codec/container/shown_frames.h"

namespace nvc {

// Hidden frames do not count.
struct FrameRange {
  std::int64_t first = 0;
  std::int64_t end = std::numeric_limits<std::int64_t>::max();  // one past the last
  std::vector<std::int64_t> picks;  // rising; if there are any, only these frames of the range are wanted
};

struct StreamSinks {
  ShownFrameSink on_frame;
  // Only for damage that touches the range.
  LossSink on_loss;
  // Optional. Packets are trimmed to the range, and come near the frames that they go with.
  TrackSink on_track;
  // Optional. Once it is true, what has been read is delivered and the rest does not count as lost.
  std::function<bool()> is_cancelled;
  // Optional. Whether the next read would have to wait; the frames in flight are then delivered first.
  std::function<bool()> is_starved;
};

// Seeks to the range, or reads up to it, and decodes only its frames and their ancestors. Throws
// ErrorKind::kFailed if it lies past the end.
class StreamDecoder {
 public:
  StreamDecoder(const Engine& engine, ContainerReader& reader, FrameRange range, StreamSinks sinks,
                const DecoderOptions& options = {});
  ~StreamDecoder();
  StreamDecoder(const StreamDecoder&) = delete;
  StreamDecoder& operator=(const StreamDecoder&) = delete;

  // Takes one more packet. When none is needed it delivers all that is left, and returns the duration of the
  // last frame, or 0 if that is unknown. Do not call it after that.
  [[nodiscard]] std::optional<std::int64_t> step();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// All the steps of a StreamDecoder.
std::int64_t decode_stream(const Engine& engine, ContainerReader& reader, const FrameRange& range,
                           const StreamSinks& sinks, const DecoderOptions& options = {});

}  // namespace nvc
