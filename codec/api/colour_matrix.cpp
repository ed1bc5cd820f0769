#include "codec/api/colour_matrix.h"

#include <fmt/core.h>

#include "kernels/runtime/error.h"

namespace nvc::api {
namespace {

using Matrix = std::array<std::array<double, kPixelChannels>, kPixelChannels>;

constexpr Matrix kIdentity{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};

// A sample is zero + span × its value, which lies from 0 to 1, or for chroma within ±0.5.
struct Levels {
  double zero;
  double span;
};

Levels levels_of(const VideoFormat& format, int channel) {
  const FrameLayout& layout = format.layout;
  const double unit = 1 << (layout.bit_depth - 8);
  const bool is_chroma = PixelArgs::is_chroma(channel) && layout.chroma != ChromaFormat::kRgb;
  if (channel == 3 || has_full_range(format)) return {is_chroma ? 128 * unit : 0, 1.0 * layout.max_value()};
  return is_chroma ? Levels{128 * unit, 224 * unit} : Levels{16 * unit, 219 * unit};
}

// Of red and blue. Untagged video is BT.709 if it is HD, as players and `nvc decode` take it.
std::pair<double, double> luma_weights(const VideoFormat& format) {
  switch (format.color.matrix == 2 && format.layout.height >= 720 ? 1 : format.color.matrix) {
    case 1:
      return {0.2126, 0.0722};
    case 4:
      return {0.30, 0.11};
    case 7:
      return {0.212, 0.087};
    case 9:
      return {0.2627, 0.0593};
    default:
      if (format.color.matrix <= 6 || format.layout.chroma == ChromaFormat::kGrey) return {0.299, 0.114};
      throw Error(
          ErrorKind::kUsage,
          fmt::format("matrix {} cannot be converted from or to RGB; use the planes", format.color.matrix));
  }
}

Matrix rgb_from_yuv(const VideoFormat& yuv) {
  const auto [red, blue] = luma_weights(yuv);
  const double green = 1 - red - blue;
  return {{{1, 0, 2 * (1 - red), 0},
           {1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green, 0},
           {1, 2 * (1 - blue), 0, 0},
           {0, 0, 0, 1}}};
}

Matrix yuv_from_rgb(const VideoFormat& yuv) {
  const auto [red, blue] = luma_weights(yuv);
  const double green = 1 - red - blue;
  return {{{red, green, blue, 0},
           {-red / (2 - 2 * blue), -green / (2 - 2 * blue), 0.5, 0},
           {0.5, -green / (2 - 2 * red), -blue / (2 - 2 * red), 0},
           {0, 0, 0, 1}}};
}

}  // namespace

bool has_full_range(const VideoFormat& format) {
  const ChromaFormat chroma = format.layout.chroma;
  if (format.color.range != ColorRange::kUnspecified) return format.color.range == ColorRange::kFull;
  return chroma == ChromaFormat::kRgb || chroma == ChromaFormat::kGrey;
}

void set_colour_matrix(PixelArgs& args, const VideoFormat& from, const VideoFormat& to) {
  const bool from_rgb = from.layout.chroma == ChromaFormat::kRgb;
  const bool to_rgb = to.layout.chroma == ChromaFormat::kRgb;
  const Matrix matrix = from_rgb == to_rgb ? kIdentity : to_rgb ? rgb_from_yuv(from) : yuv_from_rgb(to);
  for (int output = 0; output < kPixelChannels; ++output) {
    const Levels out = levels_of(to, output);
    // Absent alpha is opaque, and absent chroma neutral.
    double offset = out.zero + (output == 3 && !from.layout.alpha ? out.span : 0);
    for (int input = 0; input < kPixelChannels; ++input) {
      if (args.from.channels[input].data == nullptr) continue;
      const Levels in = levels_of(from, input);
      const double weight = matrix[output][input] * out.span / in.span;
      args.weights[output][input] = static_cast<float>(weight);
      offset -= weight * in.zero;
    }
    args.offsets[output] = static_cast<float>(offset);
  }
}

}  // namespace nvc::api
