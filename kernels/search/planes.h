// The 8-bit luma planes that the motion search compares.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

enum class SearchRole { kL0, kL1, kSource };
constexpr int kSearchRoles = 3;

constexpr int kQuarterPelPhases = 16;
// The most samples, across and down, that one call of `window` may be used to read.
constexpr int kSearchWindow = 16;
// Wide enough that the outermost window lies beyond the filters' reach, where samples only repeat.
constexpr int kSearchBorder = 24;
// Rows start on cache lines.
constexpr int kSearchRowAlignment = 64;

// For each picture: `phases` planes of L0, as many of L1, and one of the source.
// Phase 4 y + x is shifted by x and y quarter pels.
struct SearchPlanes {
  std::uint8_t* bytes = nullptr;
  int width = 0;
  int height = 0;
  int phases = 1;

  [[nodiscard]] NVC_INLINE int stride() const {
    return round_up(width + 2 * kSearchBorder, kSearchRowAlignment);
  }
  [[nodiscard]] NVC_INLINE int rows() const { return height + 2 * kSearchBorder; }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t plane_bytes() const { return row_offset(rows(), stride()); }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t picture_bytes() const { return plane_bytes() * (2 * phases + 1); }

  [[nodiscard]] NVC_INLINE std::uint8_t* first_byte(int picture) const {
    return bytes + picture * picture_bytes();
  }
  // Of sample (0, 0) of a plane, from there. The largest picture's planes take 2.1 GiB.
  [[nodiscard]] NVC_INLINE std::uint32_t origin_offset(SearchRole role, int phase = 0) const {
    const auto plane = static_cast<std::uint32_t>(static_cast<int>(role) * phases + phase);
    return (plane * rows() + kSearchBorder) * stride() + kSearchBorder;
  }
  [[nodiscard]] NVC_INLINE std::uint8_t* origin(int picture, SearchRole role, int phase = 0) const {
    return first_byte(picture) + origin_offset(role, phase);
  }

  // The offset from an origin of a window that reads as if it were at (x, y) of an endless plane.
  [[nodiscard]] NVC_INLINE int window(int x, int y) const {
    constexpr int kBeyond = kSearchBorder - kSearchWindow;
    return clamped(y, -kSearchBorder, height + kBeyond) * stride() +
           clamped(x, -kSearchBorder, width + kBeyond);
  }
};

}  // namespace nvc
