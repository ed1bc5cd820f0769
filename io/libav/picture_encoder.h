// The second encode, with a conventional codec, that MP4 and Matroska need.
#pragma once

#include <deque>

#include "io/libav.h"
#include "io/libav/common.h"

namespace nvc::libav {

class PictureEncoder {
 public:
  // `name` is the output's. The sink gets a packet for each frame, in order, with the frame's timestamp.
  PictureEncoder(std::string name, bool mp4, const VideoFormat& format, const WriterOptions& options,
                 TrackSink sink);

  [[nodiscard]] AVCodecID codec() const { return encoder_->codec_id; }
  void describe(AVStream& stream) const;

  void write(const Frame& frame);
  void finish(std::int64_t last_duration);

 private:
  struct Recipe;

  const Recipe& choose(const VideoFormat& format, const WriterOptions& options);
  bool open(const Recipe& recipe, AVPixelFormat pixel_format, const WriterOptions& options);
  void announce(const Recipe& recipe, const FrameLayout& source, const WriterOptions& options) const;
  void encode_held(std::int64_t duration);
  void encode(const AVFrame* picture);

  std::string name_;
  bool mp4_;
  Orientation turn_;    // what is done to the pictures, since the container cannot say it
  VideoFormat format_;  // of what is written
  FrameConverter convert_;
  TrackSink sink_;
  Owned<AVCodecContext> encoder_;
  Owned<AVFrame> held_;  // its duration is known only when the next one comes
  std::int64_t first_time_ = 0;
  std::deque<std::int64_t> durations_;  // of the frames inside the encoder
};

}  // namespace nvc::libav
