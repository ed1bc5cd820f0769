// libav's pictures, of any pixel format, size and colour, into frames that are all like the first.
#pragma once

#include <optional>
#include <vector>

#include "io/libav/regrader.h"
#include "io/notice.h"

struct SwsContext;

namespace nvc::libav {

// Y4M has no tag for the matrix, and FFmpeg takes it to be this one.
constexpr std::uint8_t kRgbMatrix = AVCOL_SPC_SMPTE170M;

class Converter {
 public:
  // Chooses the frames' layout, range and matrix from the first picture, and sets them in `format`, which
  // holds that picture's own colour tags and siting. Announces what the conversion loses.
  Converter(std::string name, const AVFrame& first, VideoFormat& format, NoticeSink on_notice);

  void convert(const AVFrame& picture, const Frame& to);

 private:
  struct Shape {
    int width = 0;
    int height = 0;
    AVPixelFormat pixel_format = AV_PIX_FMT_NONE;
    ColorDescription color;
    Rational sample_aspect;
    bool interlaced = false;
    bool operator==(const Shape&) const = default;
  };

  struct Step {
    std::shared_ptr<SwsContext> scaler;
    Owned<AVFrame> result;  // swscale writes past the ends of unpadded rows
    bool regrades = false;
  };

  struct Area {
    int x = 0;
    int y = 0;
    int width = 0;
    int height = 0;
  };

  static Shape shape_of(const AVFrame& picture);
  [[nodiscard]] ColorDescription color_of(const Shape& source) const;
  [[nodiscard]] Area fit(const Shape& source) const;
  void prepare(const Shape& source);
  // `field` is 0 or 1, or nothing for whole frames.
  [[nodiscard]] std::vector<Step> plan(Shape from, const Shape& to, std::optional<int> field) const;
  [[nodiscard]] Step make_step(const Shape& from, const Shape& to, std::optional<int> field) const;
  void announce_change(const Shape& before) const;
  void run(int field, const AVFrame& picture, const Frame& to);

  std::string name_;
  NoticeSink on_notice_;
  Shape first_;
  Shape source_;
  Shape target_;
  Area area_;  // of the frame that the picture fills
  std::optional<Regrader> regrader_;
  std::vector<std::vector<Step>>
      fields_;  // or one for the whole frame; no steps if the source is as the target
  std::int64_t frames_ = 0;
};

}  // namespace nvc::libav
