// Measures how far global motion is from the truth, at a lattice of cells.
#pragma once

#include "kernels/motion/derivation.h"

namespace nvc {

// Every `spacing`th cell, across and down.
struct CellLattice {
  CellGrid cells{};
  int spacing = 1;

  [[nodiscard]] NVC_INLINE CellGrid points() const {
    return {ceil_div(cells.width, spacing), ceil_div(cells.height, spacing)};
  }
  [[nodiscard]] NVC_INLINE int column(int x) const {
    return minimum(x * spacing + spacing / 2, cells.width - 1);
  }
  [[nodiscard]] NVC_INLINE int row(int y) const {
    return minimum(y * spacing + spacing / 2, cells.height - 1);
  }
};

// The output has the points of L0, then those of L1 if there is one. A point's first vector leads into that
// reference, and its second, which is zero, into the source.
struct GlobalFlowArgs {
  GlobalMotion motion;
  CellLattice lattice;
  PictureView source;
  PictureView l0;
  PictureView l1;
  bool two_references = false;
  MatchedCell* output = nullptr;

  [[nodiscard]] NVC_INLINE CellGrid grid() const {
    return {lattice.points().width, lattice.points().height * (two_references ? 2 : 1)};
  }
  template <class Windows = PlainWindows>
  NVC_INLINE void compute(int x, int y) const {
    const bool in_l1 = y >= lattice.points().height;
    const int column = lattice.column(x);
    const int row = lattice.row(y % lattice.points().height);
    const MotionCell both = global_cell(motion, two_references, lattice.cells, column, row);
    MatchedCell point{{in_l1 ? both.l1_x : both.l0_x, in_l1 ? both.l1_y : both.l0_y}};
    PictureView reference = l0;
    if (in_l1) reference.samples = l1.samples;
    if (leaves_picture(lattice.cells, column, row, point.motion) == 0)
      point.flow = normalised(Windows(reference, source, column, row, point.motion).flow_sums());
    output[y * grid().width + x] = point;
  }
};

}  // namespace nvc
