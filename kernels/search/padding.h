// Nobody sees a picture's padding, and repeated edges do not move as the picture does. These kernels make it
// cheap to code. Each computes one position of its grid() at a time.
#pragma once

#include "kernels/motion/field.h"
#include "kernels/picture/skip.h"

namespace nvc {

// The padding becomes the mean of l0 and l1, plus the edge's difference from that, which fades away.
struct BlendPaddingArgs {
  PictureView picture;
  PictureView l0;
  PictureView l1;
  int width = 0;  // without the padding
  int height = 0;
  int fade = 1;  // how many luma samples from the edge the difference is gone

  // Along the lower edge and then the right one, and away from it.
  [[nodiscard]] NVC_INLINE CellGrid grid() const {
    return {picture.width + height, maximum(picture.width - width, picture.height - height)};
  }
  NVC_INLINE void compute(int along, int away) const {
    for (int plane = 0; plane < kPlanes; ++plane) {
      const int columns = plane_extent(width, plane);
      const int rows = plane_extent(height, plane);
      const bool is_below = along < picture.width;
      const int x = is_below ? along : columns + away;
      const int y = is_below ? rows + away : along - picture.width;
      if (x >= picture.plane_width(plane) || y >= (is_below ? picture.plane_height(plane) : rows)) continue;
      const int edge_x = minimum(x, columns - 1);
      const int edge_y = minimum(y, rows - 1);
      const int share = maximum(0, fade - maximum(x - edge_x, y - edge_y) * (kCellSize / cell_side(plane)));
      const int difference = picture.row(plane, edge_y)[edge_x] - mean(plane, edge_x, edge_y);
      picture.row(plane, y)[x] =
          static_cast<Sample>(clamped(mean(plane, x, y) + difference * share / fade, 0, kSampleMax));
    }
  }

 private:
  [[nodiscard]] NVC_INLINE int mean(int plane, int x, int y) const {
    return skipped_mean<int>(l0.row(plane, y)[x], l1.row(plane, y)[x]);
  }
};

// A cell that is all padding repeats the nearest one that is not.
struct ExtendFieldArgs {
  MotionCell* field = nullptr;
  int width = 0;  // of the picture, without the padding
  int height = 0;

  // Along the last row, and then the last column.
  [[nodiscard]] NVC_INLINE CellGrid grid() const { return {columns() + rows() - 1, 1}; }
  NVC_INLINE void compute(int along, int /*y*/) const {
    static_assert(kPictureAlignment == 2 * kCellSize, "no other row or column can be all padding");
    const int x = minimum(along, columns() - 1);
    const int y = along < columns() ? rows() - 1 : along - columns();
    const int from = minimum(y, (height - 1) / kCellSize) * columns() + minimum(x, (width - 1) / kCellSize);
    if (from != y * columns() + x) field[y * columns() + x] = field[from];
  }

 private:
  [[nodiscard]] NVC_INLINE int columns() const { return padded(width) / kCellSize; }
  [[nodiscard]] NVC_INLINE int rows() const { return padded(height) / kCellSize; }
};

}  // namespace nvc
