// Reads ahead, without decoding pictures, for what must be known before the first frame and no header tells:
// the true frame rate, streams that start late, and whether any frame has captions.
#pragma once

#include <map>
#include <optional>

#include "io/libav/input.h"
#include "io/video_reader.h"

namespace nvc::libav {

// Of one video stream.
struct Cadence {
  std::int64_t frames = 0;
  std::int64_t timed_frames = 0;  // from the first that has a time to the last
  std::int64_t first_timed = 0;
  double first = 0;  // seconds
  double last = 0;
  double last_duration = 0;
  bool has_frame_data = false;

  // The stream's declared rate if the times bear it out, and otherwise their mean.
  [[nodiscard]] Rational frame_rate(AVFormatContext& context, AVStream& stream) const;
};

// By stream index. Completes the parameters of the input's streams. A pipe gets its packets back.
[[nodiscard]] std::map<int, Cadence> survey(Input& input, const ReaderOptions& options);

// Whether its packets are timed by more than their count.
[[nodiscard]] bool has_timestamps(const AVFormatContext& context);
// Whether it is sound of which too little is known.
[[nodiscard]] bool lacks_parameters(const AVCodecParameters& coded);

// Muxers that were not told the frame rate give each frame one tick, or a millisecond.
constexpr double kShortestFrameSeconds = 0.002;

}  // namespace nvc::libav
