// Plane geometry: how many planes a picture has, and how they are subsampled.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

// Y, U and V, in 4:2:0.
constexpr int kPlanes = 3;
constexpr int kChromaSubsampling = 2;  // luma samples to a chroma sample, across and down

// A plane's width or height, for that of the luma. Chroma sizes round up.
NVC_INLINE constexpr int plane_extent(int luma_samples, int plane) {
  return plane == 0 ? luma_samples : ceil_div(luma_samples, kChromaSubsampling);
}

// The same for a luma size that is known to divide evenly, which saves the inner loops a rounding.
NVC_INLINE constexpr int aligned_plane_extent(int luma_samples, int plane) {
  return plane == 0 ? luma_samples : luma_samples / kChromaSubsampling;
}

// In samples: where a plane starts when all lie back to back. Plane kPlanes gives their total.
NVC_INLINE constexpr std::ptrdiff_t plane_start(int width, int height, int plane) {
  return plane == 0 ? 0
                    : row_offset(height, width) +
                          row_offset(row_offset(plane - 1, plane_extent(height, 1)), plane_extent(width, 1));
}

NVC_INLINE constexpr std::ptrdiff_t aligned_plane_start(int width, int height, int plane) {
  constexpr int kArea = kChromaSubsampling * kChromaSubsampling;
  return plane == 0 ? 0 : row_offset(height, width) / kArea * (kArea - 1 + plane);
}

}  // namespace nvc
