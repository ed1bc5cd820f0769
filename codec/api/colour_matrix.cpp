#include "codec/api/colour_matrix.h"

#include <fmt/core.h>

#include "codec/common/luma_weights.h"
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

LumaWeights checked_weights(const VideoFormat& format) {
  if (const auto weights = luma_weights(format.color.matrix, format.layout)) return *weights;
  throw Error(ErrorKind::kUsage, fmt::format("matrix {} cannot be converted from or to RGB; use the planes",
                                             format.color.matrix));
}

Matrix rgb_from_yuv(const VideoFormat& yuv) {
  const auto [red, blue] = checked_weights(yuv);
  const double green = 1 - red - blue;
  return {{{1, 0, 2 * (1 - red), 0},
           {1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green, 0},
           {1, 2 * (1 - blue), 0, 0},
           {0, 0, 0, 1}}};
}

Matrix yuv_from_rgb(const VideoFormat& yuv) {
  const auto [red, blue] = checked_weights(yuv);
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
