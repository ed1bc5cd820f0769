// Temporal dependency model (TPL, like x265's cutree): estimates how much of each 8x8 cell later frames
// inherit, so that the QP can fall where the bits are reused.
#pragma once

#include "codec/encoder/source_frame.h"

namespace nvc {

// The way back from a frame to its references, for each of their cells.
struct ReturnPath {
  // Into the frame: `l0_x` and `l0_y` from L0, the others from L1.
  MotionCell* field;
  // How much of the frame's uncoded residual each reference should take on, in 256ths.
  std::uint8_t* l0_gains;
  std::uint8_t* l1_gains;
};

struct Propagation {
  const SourceFrame* frame;
  float boost;      // multiplies its TPL weights
  ReturnPath path;  // a result
};

// Takes a P frame and the B frames before it, against coding order, and adds what each inherits to its
// references' TPL weights.
void propagate_tpl(std::span<const Propagation> mini_gop, ThreadPool& threads);

}  // namespace nvc
