// Pictures as the codec holds them on a device.
#pragma once

#include "kernels/picture/planes.h"

namespace nvc {

// An 8-bit value times 64, or a 10-bit value times 16: references keep their fractional bits.
using Sample = std::int16_t;
constexpr int kSampleBits = 14;
constexpr int kSampleMax = 1023 << 4;
constexpr int kSampleGrey = 1 << (kSampleBits - 1);

// Pictures are padded to a multiple of this many luma samples.
constexpr int kPictureAlignment = 16;
NVC_INLINE constexpr int padded(int samples) { return round_up(samples, kPictureAlignment); }
// Motion and the network's finest grid work on cells of this many luma samples a side.
constexpr int kCellSize = 8;
NVC_INLINE constexpr int cell_side(int plane) { return plane_extent(kCellSize, plane); }
constexpr int kChromaCellSize = cell_side(1);

// Its alignment lets a GPU move it in one instruction.
template <int kCount>
struct alignas(kCount * sizeof(Sample)) Samples {
  Sample values[kCount];
};

// A padded picture: its planes back to back, with no borders or gaps.
struct PictureView {
  Sample* samples = nullptr;
  int width = 0;
  int height = 0;

  [[nodiscard]] NVC_INLINE int plane_width(int plane) const { return aligned_plane_extent(width, plane); }
  [[nodiscard]] NVC_INLINE int plane_height(int plane) const { return aligned_plane_extent(height, plane); }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t sample_count() const {
    return aligned_plane_start(width, height, kPlanes);
  }
  [[nodiscard]] NVC_INLINE Sample* row(int plane, int y) const {
    return samples + aligned_plane_start(width, height, plane) + row_offset(y, plane_width(plane));
  }
  // `x` is a multiple of kCount.
  template <int kCount>
  [[nodiscard]] NVC_INLINE Samples<kCount>& run(int plane, int x, int y) const {
    return *reinterpret_cast<Samples<kCount>*>(row(plane, y) + x);
  }
};

struct CellGrid {
  int width;
  int height;

  [[nodiscard]] NVC_INLINE int size() const { return width * height; }
};

NVC_INLINE CellGrid cell_grid(const PictureView& picture) {
  return {picture.width / kCellSize, picture.height / kCellSize};
}

}  // namespace nvc
