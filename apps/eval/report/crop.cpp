#include "apps/eval/report/crop.h"

#include <algorithm>
#include <cmath>

#include "codec/common/luma_weights.h"

namespace nvc::eval {
namespace {

constexpr int kCropWidth = 120;
constexpr int kCropHeight = 144;
constexpr int kSearchStep = 24;

// On the scale of 8 bits.
double sample_at(const Frame& frame, int plane, int x, int y) {
  const std::uint8_t* row = frame.plane(plane) + y * frame.layout.row_bytes(plane);
  return frame.layout.bit_depth > 8
             ? reinterpret_cast<const std::uint16_t*>(row)[x] / std::exp2(frame.layout.bit_depth - 8)
             : row[x];
}

double detail(const Frame& frame, const CropWindow& window) {
  double sum = 0;
  for (int y = window.y + 1; y < window.y + window.height; y += 3) {
    for (int x = window.x + 1; x < window.x + window.width; x += 3) {
      sum += std::abs(sample_at(frame, 0, x, y) - sample_at(frame, 0, x - 1, y - 1));
    }
  }
  return sum;
}

void append_pixel(std::string& bytes, const Frame& frame, int x, int y, const ColorDescription& color) {
  const FrameLayout& layout = frame.layout;
  if (layout.chroma == ChromaFormat::kRgb) {
    for (const int plane : {1, 0, 2})
      bytes += static_cast<char>(static_cast<int>(sample_at(frame, plane, x, y)));
    return;
  }
  // The rarer matrices are for wide gamuts, and only need to look plausible here.
  const LumaWeights matrix = luma_weights(color.matrix, layout).value_or(kBt2020);
  const bool full =
      layout.is_chroma(1) ? color.range == ColorRange::kFull : color.range != ColorRange::kLimited;
  const double luma = full ? sample_at(frame, 0, x, y) : (sample_at(frame, 0, x, y) - 16) * 255 / 219;
  const auto chroma = [&](int plane) {
    if (!layout.is_chroma(plane)) return 0.0;
    return (sample_at(frame, plane, x >> layout.shift_x(plane), y >> layout.shift_y(plane)) - 128) *
           (full ? 1 : 255.0 / 224);
  };
  const double blue = luma + 2 * (1 - matrix.blue) * chroma(1);
  const double red = luma + 2 * (1 - matrix.red) * chroma(2);
  const double green = (luma - matrix.red * red - matrix.blue * blue) / (1 - matrix.red - matrix.blue);
  for (const double value : {blue, green, red}) {
    bytes += static_cast<char>(std::lround(std::clamp(value, 0.0, 255.0)));
  }
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    const std::string_view group = bytes.substr(i, 3);
    unsigned bits = 0;
    for (std::size_t k = 0; k < 3; ++k) bits = bits << 8 | (k < group.size() ? group[k] & 0xFF : 0);
    for (std::size_t k = 0; k < 4; ++k) text += k <= group.size() ? kDigits[bits >> (18 - 6 * k) & 63] : '=';
  }
  return text;
}

}  // namespace

CropWindow choose_crop(const Frame& frame, std::int64_t index) {
  const FrameLayout& layout = frame.layout;
  CropWindow window{index, 0, 0, std::min(kCropWidth, layout.width), std::min(kCropHeight, layout.height)};
  CropWindow best = window;
  double most = 0;
  for (window.y = 0; window.y + window.height <= layout.height; window.y += kSearchStep) {
    for (window.x = 0; window.x + window.width <= layout.width; window.x += kSearchStep) {
      const double amount = detail(frame, window);
      if (amount > most) best = window;
      most = std::max(most, amount);
    }
  }
  return best;
}

std::string crop_url(const Frame& frame, const CropWindow& window, const ColorDescription& color) {
  constexpr int kHeaderBytes = 54;
  constexpr int kInfoBytes = 40;
  constexpr int kOnePlaneOf24Bits = 1 | 24 << 16;
  const int row_padding = window.width % 4;
  const int pixel_bytes = (3 * window.width + row_padding) * window.height;
  std::string bytes = "BM";
  for (const int field : {kHeaderBytes + pixel_bytes, 0, kHeaderBytes, kInfoBytes, window.width,
                          window.height, kOnePlaneOf24Bits, 0, pixel_bytes, 0, 0, 0, 0}) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(field >> shift);
  }
  for (int y = window.y + window.height - 1; y >= window.y; --y) {
    for (int x = window.x; x < window.x + window.width; ++x) append_pixel(bytes, frame, x, y, color);
    bytes.append(row_padding, '\0');
  }
  return "data:image/bmp;base64," + base64(bytes);
}

}  // namespace nvc::eval
