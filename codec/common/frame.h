// Frames in host memory, and what describes a video apart from its samples.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "kernels/picture/planes.h"

namespace nvc {

constexpr int kMaxPictureSide = 8192;

struct Rational {
  std::int32_t num = 0;
  std::int32_t den = 1;

  [[nodiscard]] double value() const { return static_cast<double>(num) / den; }
  bool operator==(const Rational&) const = default;
};

// RGB's planes are G, B and R, in that order, as in FFmpeg's gbrp. The numbers are the container's.
enum class ChromaFormat : std::uint8_t { kGrey, k420, k422, k444, kRgb };

// Samples are bytes at 8 bits, and the low bits of native 16-bit words at 10, 12 and 16. Only grey and RGB
// can have 16 bits, and only losslessly.
struct FrameLayout {
  int width = 0;
  int height = 0;
  int bit_depth = 8;
  ChromaFormat chroma = ChromaFormat::k420;
  bool alpha = false;  // a last plane of full size: 0 is clear, and colours are not premultiplied

  [[nodiscard]] int colour_planes() const { return chroma == ChromaFormat::kGrey ? 1 : 3; }
  [[nodiscard]] int planes() const { return colour_planes() + (alpha ? 1 : 0); }
  [[nodiscard]] bool is_alpha(int plane) const { return alpha && plane == colour_planes(); }
  // Whether it is U or V, whose neutral value lies in the middle.
  [[nodiscard]] bool is_chroma(int plane) const {
    return plane > 0 && plane < colour_planes() && chroma != ChromaFormat::kRgb;
  }
  // 1 if the plane is subsampled that way, or else 0. Sizes round up.
  [[nodiscard]] int shift_x(int plane) const {
    return is_chroma(plane) && chroma != ChromaFormat::k444 ? 1 : 0;
  }
  [[nodiscard]] int shift_y(int plane) const {
    return is_chroma(plane) && chroma == ChromaFormat::k420 ? 1 : 0;
  }
  [[nodiscard]] int plane_width(int plane) const { return (width + shift_x(plane)) >> shift_x(plane); }
  [[nodiscard]] int plane_height(int plane) const { return (height + shift_y(plane)) >> shift_y(plane); }
  [[nodiscard]] int max_value() const { return (1 << bit_depth) - 1; }
  [[nodiscard]] std::size_t sample_bytes() const { return bit_depth > 8 ? 2 : 1; }
  [[nodiscard]] std::size_t row_bytes(int plane) const { return plane_width(plane) * sample_bytes(); }
  [[nodiscard]] std::size_t plane_bytes(int plane) const { return row_bytes(plane) * plane_height(plane); }
  [[nodiscard]] std::size_t plane_offset(int plane) const {
    std::size_t offset = 0;
    for (int before = 0; before < plane; ++before) offset += plane_bytes(before);
    return offset;
  }
  [[nodiscard]] std::size_t bytes() const { return plane_offset(planes()); }
  // Whether release 0.1.0 had it: 4:2:0 at 8 or 10 bits, without alpha.
  [[nodiscard]] bool is_basic() const { return chroma == ChromaFormat::k420 && !alpha && bit_depth <= 10; }
  // Whether it has only a base layer: 4:2:0 or grey, without alpha.
  [[nodiscard]] bool can_be_halved() const { return chroma <= ChromaFormat::k420 && !alpha; }
  [[nodiscard]] FrameLayout halved(bool halves = true) const {
    return halves ? FrameLayout{ceil_div(width, 2), ceil_div(height, 2), bit_depth, chroma, alpha} : *this;
  }
  bool operator==(const FrameLayout&) const = default;
};

// Its planes back to back, as in a raw file. Copies share the samples.
struct Frame {
  FrameLayout layout;
  std::shared_ptr<void> samples;
  std::int64_t timestamp = 0;            // in VideoFormat::time_base
  std::shared_ptr<void> device_samples;  // the same in the device's memory, if a decoder was asked for that

  // The samples are uninitialised.
  static Frame allocate(const FrameLayout& layout) {
    return {layout,
            std::shared_ptr<void>(::operator new(layout.bytes()), [](void* p) { ::operator delete(p); })};
  }
  [[nodiscard]] std::uint8_t* data() const { return static_cast<std::uint8_t*>(samples.get()); }
  [[nodiscard]] std::uint8_t* plane(int index) const { return data() + layout.plane_offset(index); }
};

enum class ColorRange : std::uint8_t { kUnspecified, kLimited, kFull };
enum class ChromaSiting : std::uint8_t { kUnspecified, kLeft, kCenter, kTopLeft, kTop, kBottomLeft, kBottom };
enum class FieldOrder : std::uint8_t { kUnspecified, kProgressive, kTopFirst, kBottomFirst };

// ITU-T H.273 code points; 2 means unspecified.
struct ColorDescription {
  ColorRange range = ColorRange::kUnspecified;
  std::uint8_t primaries = 2;
  std::uint8_t transfer = 2;
  std::uint8_t matrix = 2;
  bool operator==(const ColorDescription&) const = default;
};

// How a player should turn the picture: mirror it left to right first, then rotate it clockwise.
struct Orientation {
  std::uint8_t quarter_turns = 0;
  bool mirrored = false;
  bool operator==(const Orientation&) const = default;
};

// SMPTE ST 2086.
struct MasteringDisplay {
  std::array<std::uint16_t, 8> chromaticities{};  // x and y of red, green, blue and white, in 1/50000
  std::uint32_t min_luminance = 0;                // in 1/10000 cd/m²
  std::uint32_t max_luminance = 0;
  bool operator==(const MasteringDisplay&) const = default;
};

struct ContentLight {
  std::uint16_t max_cll = 0;
  std::uint16_t max_fall = 0;
  bool operator==(const ContentLight&) const = default;
};

struct VideoFormat {
  FrameLayout layout;
  Rational frame_rate{25, 1};  // nominal; timestamps decide
  Rational time_base{1, 25};
  Rational sample_aspect{0, 1};  // 0 means unknown
  ColorDescription color;
  ChromaSiting chroma_siting = ChromaSiting::kUnspecified;
  FieldOrder field_order = FieldOrder::kUnspecified;
  Orientation orientation;
  std::optional<MasteringDisplay> mastering_display;
  std::optional<ContentLight> content_light;
  bool operator==(const VideoFormat&) const = default;
};

}  // namespace nvc
