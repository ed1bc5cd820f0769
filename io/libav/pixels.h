// Moves samples between frames and libav's pictures of any packing. swscale would take some of those through
// YUV, and change them.
#pragma once

#include <array>
#include <vector>

#include "io/libav/common.h"

namespace nvc::libav {

// The nearest one, without a size.
[[nodiscard]] FrameLayout nearest_layout(AVPixelFormat format);
// With its size, and with alpha only if its palette, if it has one, needs that.
[[nodiscard]] FrameLayout nearest_layout(const AVFrame& picture);
// Whether it has the nearest layout's very samples.
[[nodiscard]] bool is_exact(AVPixelFormat format);
// Whether it only numbers its colours, which 8 bits then hold exactly.
[[nodiscard]] bool is_indexed(AVPixelFormat format);
// Whether import_plane() can read it.
[[nodiscard]] bool is_importable(AVPixelFormat format);

// All that have this layout's very samples, the planar one first.
[[nodiscard]] std::vector<AVPixelFormat> formats_of(const FrameLayout& layout);
// The first of those, or one of 16 bits where libav has none.
[[nodiscard]] AVPixelFormat carrier_of(const FrameLayout& layout);

struct Pixels {
  AVPixelFormat format = AV_PIX_FMT_NONE;
  bool is_full_range = false;
  std::array<const std::uint8_t*, 4> planes{};
  std::array<int, 4> strides{};
};

struct PlaneArea {
  std::uint8_t* corner = nullptr;
  std::ptrdiff_t stride = 0;  // in bytes
  int width = 0;
  int height = 0;
};

// Fills an area of one of the layout's planes, and scales the depth. Grey serves for each of RGB's planes,
// and missing alpha is opaque.
void import_plane(const Pixels& from, const FrameLayout& layout, int plane, const PlaneArea& to);
// With the format's tags. `pixel_format` has the frame's components, at any depth.
[[nodiscard]] Owned<AVFrame> export_picture(const Frame& frame, const VideoFormat& format,
                                            AVPixelFormat pixel_format);

// The format of frames that have been turned as their orientation says. 4:2:2 cannot take a quarter turn.
[[nodiscard]] VideoFormat upright(VideoFormat format);
[[nodiscard]] Frame turned(const Frame& frame, Orientation turn);

}  // namespace nvc::libav
