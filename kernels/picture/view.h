// Pictures as the codec holds them on a device.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

// An 8-bit level times 64, or a 10-bit level times 16: references keep their fractional bits.
using Sample = std::int16_t;
constexpr int kSampleBits = 14;
constexpr int kSampleMax = 1023 << 4;
constexpr int kSampleGrey = 1 << (kSampleBits - 1);

// Pictures are padded to a multiple of this many luma samples.
constexpr int kPictureAlignment = 16;
NVC_INLINE constexpr int padded(int samples) { return round_up(samples, kPictureAlignment); }
// Motion and the network's finest grid work on cells of this many luma samples a side.
constexpr int kCellSize = 8;

// Its alignment lets a GPU move it in one instruction.
template <int kCount>
struct alignas(kCount * sizeof(Sample)) Samples {
  Sample values[kCount];
};

// A padded 4:2:0 picture: the planes Y, U and V back to back, with no borders or gaps.
struct PictureView {
  Sample* samples = nullptr;
  int width = 0;
  int height = 0;

  [[nodiscard]] NVC_INLINE int plane_width(int plane) const { return plane == 0 ? width : width / 2; }
  [[nodiscard]] NVC_INLINE int plane_height(int plane) const { return plane == 0 ? height : height / 2; }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t sample_count() const { return row_offset(height, width) / 2 * 3; }
  [[nodiscard]] NVC_INLINE Sample* row(int plane, int y) const {
    const std::ptrdiff_t start = plane == 0 ? 0 : row_offset(height, width) / 4 * (3 + plane);
    return samples + start + row_offset(y, plane_width(plane));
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
