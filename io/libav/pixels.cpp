#include "io/libav/pixels.h"

extern "C" {
#include <libavutil/pixdesc.h>
}

#include <algorithm>
#include <cstring>
#include <utility>

#include "io/libav/video_format.h"
#include "io/pixel_format.h"

namespace nvc::libav {
namespace {

bool has_any(const AVPixFmtDescriptor& info, std::uint64_t flags) { return (info.flags & flags) != 0; }

bool is_xyz(const AVPixFmtDescriptor& info) { return std::string_view(info.name).starts_with("xyz"); }

ChromaFormat nearest_chroma(const AVPixFmtDescriptor& info) {
  if (has_any(info, AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL) || is_xyz(info)) return ChromaFormat::kRgb;
  if (info.nb_components < 3) return ChromaFormat::kGrey;
  if (info.log2_chroma_w == 0) return ChromaFormat::k444;
  return info.log2_chroma_h == 0 ? ChromaFormat::k422 : ChromaFormat::k420;
}

// libav counts R, G, B whatever their order in memory. -1 is alpha that is not there.
int component_of(const AVPixFmtDescriptor& info, const FrameLayout& layout, int plane) {
  if (layout.is_alpha(plane)) return has_any(info, AV_PIX_FMT_FLAG_ALPHA) ? info.nb_components - 1 : -1;
  if (info.nb_components < 3) return 0;
  return layout.chroma == ChromaFormat::kRgb ? (plane + 1) % 3 : plane;
}

// Whether a component's rows are as a frame's.
bool is_plain(const AVPixFmtDescriptor& info, int component, const FrameLayout& layout) {
  const AVComponentDescriptor& own = info.comp[component];
  return own.depth == layout.bit_depth && std::cmp_equal(own.step, layout.sample_bytes()) && own.shift == 0 &&
         !has_any(info, AV_PIX_FMT_FLAG_BE);
}

// Full range keeps its peak, and limited range its levels.
void scale_depth(std::span<std::uint16_t> samples, int from, int to, bool is_full_range) {
  if (from == to) return;
  const std::uint32_t peak = (1U << to) - 1;
  const std::uint32_t factor = is_full_range ? peak : 1U << to;
  const std::uint32_t divisor = is_full_range ? (1U << from) - 1 : 1U << from;
  for (std::uint16_t& sample : samples) sample = std::min((sample * factor + divisor / 2) / divisor, peak);
}

void export_plane(const Frame& frame, int plane, bool is_full_range, AVFrame& to) {
  const FrameLayout& layout = frame.layout;
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(to.format));
  const int component = component_of(info, layout, plane);
  const AVComponentDescriptor& own = info.comp[component];
  std::vector<std::uint16_t> line(layout.plane_width(plane));
  for (int y = 0; y < layout.plane_height(plane); ++y) {
    const std::uint8_t* row = frame.plane(plane) + y * layout.row_bytes(plane);
    if (is_plain(info, component, layout)) {
      std::memcpy(to.data[own.plane] + std::ptrdiff_t{y} * to.linesize[own.plane], row,
                  layout.row_bytes(plane));
      continue;
    }
    if (layout.bit_depth == 8) std::copy_n(row, line.size(), line.begin());
    if (layout.bit_depth > 8) std::memcpy(line.data(), row, layout.row_bytes(plane));
    scale_depth(line, layout.bit_depth, own.depth, is_full_range || layout.is_alpha(plane));
    av_write_image_line(line.data(), to.data, to.linesize, &info, 0, y, component,
                        static_cast<int>(line.size()));
  }
}

void turn_plane(const Frame& from, int plane, Orientation turn, std::uint8_t* to) {
  const auto sample = static_cast<std::ptrdiff_t>(from.layout.sample_bytes());
  int width = from.layout.plane_width(plane);
  int height = from.layout.plane_height(plane);
  // Where the target's top left sample is in the source, and the steps to its right and down, in bytes.
  const std::uint8_t* corner = from.plane(plane) + (turn.mirrored ? (width - 1) * sample : 0);
  std::ptrdiff_t right = turn.mirrored ? -sample : sample;
  std::ptrdiff_t down = width * sample;
  for (int quarter = 0; quarter < turn.quarter_turns; ++quarter) {
    corner += (height - 1) * down;
    down = std::exchange(right, -down);
    std::swap(width, height);
  }
  for (std::ptrdiff_t y = 0; y < height; ++y) {
    for (std::ptrdiff_t x = 0; x < width; ++x) to = std::copy_n(corner + y * down + x * right, sample, to);
  }
}

}  // namespace

FrameLayout nearest_layout(AVPixelFormat format) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(format);
  FrameLayout layout{.chroma = nearest_chroma(info), .alpha = has_any(info, AV_PIX_FMT_FLAG_ALPHA)};
  const int depth = has_any(info, AV_PIX_FMT_FLAG_BAYER) ? av_get_bits_per_pixel(&info) : info.comp[0].depth;
  for (const int deeper : {10, 12, layout.is_chroma(1) ? 12 : 16}) {
    if (depth > layout.bit_depth) layout.bit_depth = deeper;
  }
  return layout;
}

FrameLayout nearest_layout(const AVFrame& picture) {
  FrameLayout layout = nearest_layout(static_cast<AVPixelFormat>(picture.format));
  layout.width = picture.width;
  layout.height = picture.height;
  if (picture.format == AV_PIX_FMT_PAL8) {
    const std::span palette(reinterpret_cast<const std::uint32_t*>(picture.data[1]), AVPALETTE_COUNT);
    layout.alpha = std::ranges::any_of(palette, [](std::uint32_t argb) { return argb >> 24 != 0xFF; });
  }
  return layout;
}

bool is_indexed(AVPixelFormat format) {
  return format == AV_PIX_FMT_PAL8 || format == AV_PIX_FMT_MONOBLACK || format == AV_PIX_FMT_MONOWHITE;
}

bool is_importable(AVPixelFormat format) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(format);
  const FrameLayout layout = nearest_layout(format);
  return !has_any(info, AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_HWACCEL |
                            AV_PIX_FMT_FLAG_BAYER | AV_PIX_FMT_FLAG_FLOAT) &&
         !is_xyz(info) && info.comp[0].depth <= 16 && info.log2_chroma_w == layout.shift_x(1) &&
         info.log2_chroma_h == layout.shift_y(1);
}

bool is_exact(AVPixelFormat format) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(format);
  return is_importable(format) &&
         std::all_of(info.comp, info.comp + info.nb_components, [&](const AVComponentDescriptor& component) {
           return component.depth == nearest_layout(format).bit_depth;
         });
}

std::vector<AVPixelFormat> formats_of(const FrameLayout& layout) {
  const FrameLayout wanted{0, 0, layout.bit_depth, layout.chroma, layout.alpha};
  std::vector<AVPixelFormat> formats;
  for (const AVPixFmtDescriptor* info = nullptr; (info = av_pix_fmt_desc_next(info)) != nullptr;) {
    const AVPixelFormat format = av_pix_fmt_desc_get_id(info);
    // Those of JPEG would also change the range.
    if (nearest_layout(format) == wanted && is_exact(format) &&
        !std::string_view(info->name).starts_with("yuvj"))
      formats.insert(info->name == pixel_format_name(layout) ? formats.begin() : formats.end(), format);
  }
  return formats;
}

AVPixelFormat carrier_of(const FrameLayout& layout) {
  const AVPixelFormat own = av_get_pix_fmt(pixel_format_name(layout).c_str());
  if (own != AV_PIX_FMT_NONE) return own;
  return layout.chroma == ChromaFormat::kGrey ? AV_PIX_FMT_YA16LE : AV_PIX_FMT_YUVA420P16LE;
}

void import_plane(const Pixels& from, const FrameLayout& layout, int plane, const PlaneArea& to) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(from.format);
  const int component = component_of(info, layout, plane);
  const std::size_t row_bytes = to.width * layout.sample_bytes();
  std::array<const std::uint8_t*, 4> planes = from.planes;
  std::vector<std::uint16_t> line(to.width, layout.max_value());
  for (int y = 0; y < to.height; ++y) {
    std::uint8_t* row = to.corner + y * to.stride;
    if (component >= 0) {
      const AVComponentDescriptor& own = info.comp[component];
      if (is_plain(info, component, layout)) {
        std::memcpy(row, planes[own.plane] + std::ptrdiff_t{y} * from.strides[own.plane], row_bytes);
        continue;
      }
      av_read_image_line(line.data(), planes.data(), from.strides.data(), &info, 0, y, component, to.width,
                         0);
      scale_depth(line, own.depth, layout.bit_depth, from.is_full_range || layout.is_alpha(plane));
    }
    if (layout.bit_depth == 8) std::ranges::copy(line, row);
    if (layout.bit_depth > 8) std::memcpy(row, line.data(), row_bytes);
  }
}

Owned<AVFrame> export_picture(const Frame& frame, const VideoFormat& format, AVPixelFormat pixel_format) {
  const FrameLayout& layout = frame.layout;
  Owned<AVFrame> picture = make_picture(layout.width, layout.height, pixel_format);
  // libav adds packed components to what is there.
  if (!is_plain(*av_pix_fmt_desc_get(pixel_format), layout.planes() - 1, layout)) {
    for (const AVBufferRef* buffer : picture->buf) {
      if (buffer != nullptr) std::memset(buffer->data, 0, buffer->size);
    }
  }
  for (int plane = 0; plane < layout.planes(); ++plane)
    export_plane(frame, plane, format.color.range == ColorRange::kFull, *picture);
  tag_picture(format, *picture);
  picture->pts = frame.timestamp;
  return picture;
}

VideoFormat upright(VideoFormat format) {
  if (format.orientation == Orientation{}) return format;
  if (format.orientation.quarter_turns % 2 == 1) {
    std::swap(format.layout.width, format.layout.height);
    if (format.sample_aspect.num != 0) std::swap(format.sample_aspect.num, format.sample_aspect.den);
  }
  if (format.chroma_siting != ChromaSiting::kCenter) format.chroma_siting = ChromaSiting::kUnspecified;
  if (format.orientation.quarter_turns != 0) format.field_order = FieldOrder::kUnspecified;
  format.orientation = {};
  return format;
}

Frame turned(const Frame& frame, Orientation turn) {
  if (turn == Orientation{}) return frame;
  Frame result = Frame::allocate(upright({.layout = frame.layout, .orientation = turn}).layout);
  result.timestamp = frame.timestamp;
  for (int plane = 0; plane < frame.layout.planes(); ++plane)
    turn_plane(frame, plane, turn, result.plane(plane));
  return result;
}

}  // namespace nvc::libav
