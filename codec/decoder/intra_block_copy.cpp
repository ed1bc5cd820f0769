#include "codec/decoder/intra_block_copy.h"

#include "kernels/picture/arithmetic.h"

namespace nvc {
namespace {

Sample nearest_sample(const PictureView& picture, int plane, int x, int y) {
  return picture.row(
      plane, clamped(y, 0, picture.plane_height(plane) - 1))[clamped(x, 0, picture.plane_width(plane) - 1)];
}

// The rounded mean of the one, two or four samples around that place.
Sample displaced_chroma(const PictureView& picture, int plane, int x, int y, const MotionCell& cell) {
  int sum = 2;
  for (int corner = 0; corner < 4; ++corner)
    sum += nearest_sample(picture, plane, x + ((cell.l0_x + corner % 2) >> 1),
                          y + ((cell.l0_y + corner / 2) >> 1));
  return static_cast<Sample>(sum >> 2);
}

void copy_cell(const PictureView& picture, int cell_x, int cell_y, const MotionCell& cell) {
  for (int plane = 0; plane < kPlanes; ++plane) {
    const int side = cell_side(plane);
    for (int y = side * cell_y; y < side * (cell_y + 1); ++y) {
      for (int x = side * cell_x; x < side * (cell_x + 1); ++x) {
        picture.row(plane, y)[x] = plane == 0 ? nearest_sample(picture, 0, x + cell.l0_x, y + cell.l0_y)
                                              : displaced_chroma(picture, plane, x, y, cell);
      }
    }
  }
}

}  // namespace

void apply_block_copies(std::span<const MotionCell> field, const PictureView& picture) {
  const CellGrid grid = cell_grid(picture);
  for (int at = 0; at < grid.size(); ++at) {
    if (field[at].l0_x != 0 || field[at].l0_y != 0)
      copy_cell(picture, at % grid.width, at / grid.width, field[at]);
  }
}

}  // namespace nvc
