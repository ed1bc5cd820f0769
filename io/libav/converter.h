// libav's pictures, of any pixel format, size and colour, into frames that are all like the first.
#pragma once

#include <optional>
#include <vector>

#include "io/libav/pixels.h"
#include "io/libav/regrader.h"
#include "io/video_reader.h"

struct SwsContext;

namespace nvc::libav {

class Converter {
 public:
  // `from` has the first picture's tags, as its container completes them.
  Converter(std::string name, const AVFrame& first, const VideoFormat& from, const VideoFormat& to);
  // Takes `format` as such tags, and changes it to describe the frames that the options ask for. `widest`
  // holds all the pictures, if that takes more than the first one's layout.
  [[nodiscard]] static Converter for_input(const std::string& name, const AVFrame& first, VideoFormat& format,
                                           const ReaderOptions& options,
                                           const std::optional<FrameLayout>& widest = {});

  void convert(const AVFrame& picture, const Frame& to);

 private:
  struct Shape {
    int width = 0;
    int height = 0;
    AVPixelFormat pixel_format = AV_PIX_FMT_NONE;
    ColorDescription color;
    Rational sample_aspect;
    bool interlaced = false;
    bool alpha = false;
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
  [[nodiscard]] bool keeps_samples() const;
  void announce_change(const Shape& before) const;
  void run(int field, const AVFrame& picture, const Frame& to);

  std::string name_;
  NoticeSink on_notice_ = ignore_notice;
  bool is_lossless_ = false;
  Shape first_;
  VideoFormat first_format_;
  FrameLayout layout_;
  Shape source_;
  Shape target_;
  Area area_;  // of the frame that the picture fills
  std::optional<Regrader> regrader_;
  std::vector<std::vector<Step>>
      fields_;  // or one for the whole frame; no steps if the source is as the target
  std::int64_t frames_ = 0;
};

}  // namespace nvc::libav
