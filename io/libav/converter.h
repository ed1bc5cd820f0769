// libav's pictures, of any pixel format and size, into the codec's frames.
#pragma once

#include "io/libav/common.h"
#include "io/notice.h"

struct SwsContext;

namespace nvc::libav {

class Converter {
 public:
  // Chooses the frames' layout, range and matrix from the first picture, and sets them in `format`, which
  // holds that picture's own colour tags and siting. Announces what the conversion loses.
  Converter(std::string name, const AVFrame& first, VideoFormat& format, NoticeSink on_notice);

  void convert(const AVFrame& picture, const Frame& to);

 private:
  struct Shape {
    int width;
    int height;
    AVPixelFormat pixel_format;
    bool full_range;
    bool operator==(const Shape&) const = default;
  };

  static Shape shape_of(const AVFrame& picture);
  void prepare(const Shape& source);

  std::string name_;
  NoticeSink on_notice_;
  Shape source_;
  Shape target_{};
  int matrix_ = 0;
  std::int64_t frames_ = 0;
  std::shared_ptr<SwsContext> scaler_;  // none if the source is as the target
  Owned<AVFrame> scaled_;               // swscale writes past the ends of unpadded rows
};

}  // namespace nvc::libav
