// One plane of a frame in host memory, whatever its bit depth.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "codec/common/frame.h"

namespace nvc {

struct HostPlane {
  std::uint8_t* bytes = nullptr;
  int width = 0;
  int height = 0;
  int bit_depth = 8;
  int shift_x = 0;  // from the luma's coordinates to its own
  int shift_y = 0;

  [[nodiscard]] int max_value() const { return (1 << bit_depth) - 1; }
  [[nodiscard]] std::size_t sample_bytes() const { return bit_depth > 8 ? 2 : 1; }
  [[nodiscard]] std::uint8_t* address(int x, int y) const {
    return bytes + (row_offset(y, width) + x) * sample_bytes();
  }
  [[nodiscard]] int at(int x, int y) const {
    if (bit_depth == 8) return bytes[row_offset(y, width) + x];
    return reinterpret_cast<const std::uint16_t*>(bytes)[row_offset(y, width) + x];
  }
  [[nodiscard]] int nearest(int x, int y) const {
    return at(clamped(x, 0, width - 1), clamped(y, 0, height - 1));
  }
  void set(int x, int y, int value) const {
    if (bit_depth == 8) {
      bytes[row_offset(y, width) + x] = static_cast<std::uint8_t>(value);
    } else {
      reinterpret_cast<std::uint16_t*>(bytes)[row_offset(y, width) + x] = static_cast<std::uint16_t>(value);
    }
  }
  // Outside the plane, its edge samples repeat.
  template <class Value>
  void read(int x, int y, int count, Value* values) const {
    if (x < 0 || x + count > width) {
      for (int i = 0; i < count; ++i) values[i] = static_cast<Value>(nearest(x + i, y));
    } else if (const std::uint8_t* const from = address(x, clamped(y, 0, height - 1)); bit_depth == 8) {
      std::copy_n(from, count, values);
    } else {
      std::copy_n(reinterpret_cast<const std::uint16_t*>(from), count, values);
    }
  }
};

// A frame's colour and its alpha are coded apart.
enum PlaneGroup : std::uint8_t { kColour, kAlpha };
constexpr int kPlaneGroups = 2;

using HostPlanes = std::vector<HostPlane>;

// Empty if the frame has no samples, or no such planes.
[[nodiscard]] inline HostPlanes planes_of(const Frame& frame, PlaneGroup group) {
  const FrameLayout& layout = frame.layout;
  HostPlanes planes;
  for (int plane = 0; frame.samples && plane < layout.planes(); ++plane) {
    if (layout.is_alpha(plane) != (group == kAlpha)) continue;
    planes.push_back({frame.plane(plane), layout.plane_width(plane), layout.plane_height(plane),
                      layout.bit_depth, layout.shift_x(plane), layout.shift_y(plane)});
  }
  return planes;
}

}  // namespace nvc
