// A cell's samples as vectors of floats, whatever their width.
#pragma once

#include "kernels/cpu/simd/vector.h"
#include "kernels/picture/arithmetic.h"

namespace nvc::NVC_ISA {

// One plane of a cell.
struct CellPlane {
  Sample* first;
  std::ptrdiff_t pitch;

  NVC_INLINE CellPlane(const PictureView& picture, int plane, int cell_x, int cell_y)
      : first(picture.row(plane, cell_y * cell_side(plane)) + row_offset(cell_x, cell_side(plane))),
        pitch(picture.plane_width(plane)) {}
};

// The same, and a sample's reach around it. At the picture's edges that takes a copy.
class SurroundedPlane : public CellPlane {
 public:
  static constexpr int kSpan = kCellSize + 2;
  using Copy = Sample[kSpan][kSpan];

  NVC_INLINE SurroundedPlane(const PictureView& picture, int plane, int cell_x, int cell_y, Copy& copy)
      : CellPlane(picture, plane, cell_x, cell_y) {
    const CellGrid grid = cell_grid(picture);
    if (cell_x > 0 && cell_y > 0 && cell_x + 1 < grid.width && cell_y + 1 < grid.height) return;
    repeat_edges(picture, plane, cell_x, cell_y, copy);
    first = &copy[1][1];
    pitch = kSpan;
  }

 private:
  [[gnu::noinline]] static void repeat_edges(const PictureView& picture, int plane, int cell_x, int cell_y,
                                             Copy& copy) {
    const int side = cell_side(plane);
    const int left = cell_x * side;
    for (int y = 0; y < side + 2; ++y) {
      const Sample* row =
          picture.row(plane, clamped(cell_y * side + y - 1, 0, picture.plane_height(plane) - 1));
      memcpy(&copy[y][1], row + left, sizeof(Sample) * side);
      copy[y][0] = row[maximum(left - 1, 0)];
      copy[y][side + 1] = row[minimum(left + side, picture.plane_width(plane) - 1)];
    }
  }
};

// Where a vector lies in a cell's plane of kSide samples a side: from (x, y) on, in every kRowStep'th row.
template <int kSide, int kRowStep = 1>
struct Lanes {
  int x;
  int y;

  // The plane's vectors in raster order.
  static NVC_INLINE Lanes nth(int vector) {
    return {vector * kFloatLanes % kSide, vector * kFloatLanes / kSide};
  }

  [[nodiscard]] NVC_INLINE Floats load(const CellPlane& plane, int right = 0, int down = 0) const {
    const auto samples = load_runs<kFloatLanes, kSide>(plane.first + (y + down) * plane.pitch + x + right,
                                                       kRowStep * plane.pitch);
    return to_floats(load_int16(reinterpret_cast<const Sample*>(&samples)));
  }
  [[nodiscard]] NVC_INLINE Cross<Floats> cross(const SurroundedPlane& plane) const {
    return {load(plane), load(plane, -1, 0), load(plane, 1, 0), load(plane, 0, -1), load(plane, 0, 1)};
  }
  NVC_INLINE void store(const CellPlane& plane, Floats values) const {
    store_runs<kSide>(plane.first + y * plane.pitch + x, kRowStep * plane.pitch,
                      Vector<Sample, kFloatLanes>(round_to_int16(values)));
  }

  // In a tensor, from the plane's first channel on.
  [[nodiscard]] NVC_INLINE Floats load(const float* channels) const {
    return load_runs<kFloatLanes, kChannelRun>(channels + channel(), row_offset(kRowStep, kSide));
  }
  NVC_INLINE void store(float* channels, Floats values) const {
    store_runs<kChannelRun>(channels + channel(), row_offset(kRowStep, kSide), values);
  }

 private:
  static constexpr int kChannelRun = kRowStep == 1 ? kFloatLanes : kSide;

  [[nodiscard]] NVC_INLINE int channel() const { return y * kSide + x; }
};

using LumaLanes = Lanes<kCellSize>;
using ChromaLanes = Lanes<kChromaCellSize>;
constexpr int kLumaVectors = kCellLumaChannels / kFloatLanes;
constexpr int kChromaVectors = kChromaCellSize * kChromaCellSize / kFloatLanes;

// Gates and fits belong to the luma's 4x4 quarters. This vector has the same row of a few of them, from
// `quarter` on.
constexpr int kQuartersInVector = kFloatLanes / 4;
NVC_INLINE Lanes<kCellSize, 4> quarter_rows(int quarter, int row) {
  return {quarter % 2 * 4, quarter / 2 * 4 + row};
}

}  // namespace nvc::NVC_ISA
