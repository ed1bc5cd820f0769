#include "io/pixel_format.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/file_error.h"
#include "io/libav.h"

namespace nvc {
namespace {

constexpr std::uint8_t kBt2020Primaries = 9;
constexpr std::uint8_t kBt2020Matrix = 9;

// swscale centres the chroma that it subsamples, and leaves the other direction alone.
ChromaSiting converted_siting(const FrameLayout& from, const FrameLayout& to, ChromaSiting siting) {
  if (to.shift_x(1) == 0) return ChromaSiting::kUnspecified;
  if (from.chroma == to.chroma) return siting;
  return from.shift_x(1) == 1 && siting != ChromaSiting::kCenter ? ChromaSiting::kLeft
                                                                 : ChromaSiting::kCenter;
}

}  // namespace

std::string pixel_format_name(const FrameLayout& layout) {
  constexpr const char* kOpaque[] = {"gray", "yuv420p", "yuv422p", "yuv444p", "gbrp"};
  constexpr const char* kWithAlpha[] = {"ya", "yuva420p", "yuva422p", "yuva444p", "gbrap"};
  const std::string family = (layout.alpha ? kWithAlpha : kOpaque)[static_cast<int>(layout.chroma)];
  if (layout.bit_depth > 8) return fmt::format("{}{}le", family, layout.bit_depth);
  return family == "ya" ? "ya8" : family;
}

std::string layout_text(const FrameLayout& layout) {
  return fmt::format("{}x{} {}", layout.width, layout.height, pixel_format_name(layout));
}

std::optional<FrameLayout> planar_layout(std::string_view name, const FrameLayout& like) {
  for (int code = 0; code < 2 * (static_cast<int>(ChromaFormat::kRgb) + 1); ++code) {
    for (const int depth : {8, 10, 12, 16}) {
      const FrameLayout layout{like.width, like.height, depth, static_cast<ChromaFormat>(code / 2),
                               code % 2 == 1};
      if (layout.planes() == 2 || (depth == 16 && layout.is_chroma(1))) continue;
      const std::string own = pixel_format_name(layout);
      if (own == name || own == std::string(name) + "le") return layout;
    }
  }
  return std::nullopt;
}

FrameLayout named_layout(const std::string& name, const FrameLayout& like) {
  std::optional<FrameLayout> layout = planar_layout(name);
  if (!layout) layout = packed_layout(name);
  if (!layout)
    throw Error(ErrorKind::kUsage, "expected a pixel format like yuv420p, yuv444p10le, gray, gbrp or rgba");
  layout->width = like.width;
  layout->height = like.height;
  return *layout;
}

FrameLayout basic_layout(const FrameLayout& layout) {
  return {layout.width, layout.height, std::min(layout.bit_depth, 10)};
}

VideoFormat converted_format(VideoFormat format, const FrameLayout& layout) {
  ColorDescription& color = format.color;
  const ChromaFormat from = format.layout.chroma;
  if (layout.chroma == ChromaFormat::kRgb) {
    color.range = ColorRange::kFull;
    color.matrix = kIdentityMatrix;
  } else if (from == ChromaFormat::kRgb) {
    color.range = layout.is_chroma(1) ? ColorRange::kLimited : ColorRange::kFull;
    color.matrix = color.primaries == kBt2020Primaries ? kBt2020Matrix : kBt601Matrix;
  } else if (from != layout.chroma && color.range == ColorRange::kUnspecified) {
    // Without a tag, grey is full range and YUV is not.
    if (from == ChromaFormat::kGrey) color.range = ColorRange::kFull;
    if (layout.chroma == ChromaFormat::kGrey) color.range = ColorRange::kLimited;
  }
  if (from == ChromaFormat::kGrey && layout.chroma != ChromaFormat::kRgb && color.matrix == kIdentityMatrix)
    color.matrix = kUnspecifiedMatrix;
  format.chroma_siting = converted_siting(format.layout, layout, format.chroma_siting);
  format.layout = layout;
  return format;
}

FrameLayout wanted_layout(FrameLayout layout, const ReaderOptions& options) {
  if (!options.convert.empty())
    layout = options.convert == kBasicFormat ? basic_layout(layout) : named_layout(options.convert, layout);
  if (!options.lossless) layout.bit_depth = std::min(layout.bit_depth, options.max_bit_depth);
  return layout;
}

VideoFormat choose_format(const std::string& name, const std::string& source, const VideoFormat& nearest,
                          bool is_exact, const ReaderOptions& options) {
  const FrameLayout layout = wanted_layout(nearest.layout, options);
  if (!is_exact || layout != nearest.layout) {
    if (options.lossless) {
      throw file_error(name, fmt::format("--lossless cannot keep {}; the nearest format that it takes is {}",
                                         source, pixel_format_name(layout)));
    }
    const char* reason = is_exact ? "; --lossless keeps all 16 bits" : ", the nearest format that nvc codes";
    options.on_notice(fmt::format("{}: converting {} to {}{}{}", name, source, pixel_format_name(layout),
                                  nearest.layout.alpha && !layout.alpha ? ", dropping alpha" : "",
                                  options.convert.empty() ? reason : ""));
  }
  return converted_format(nearest, layout);
}

}  // namespace nvc
