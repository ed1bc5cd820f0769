// Passes a frame's importance back, along its motion, to the areas that it is predicted from.
#pragma once

#include "codec/encoder/source_frame.h"

namespace nvc {

// The way back from a frame to its references, for each of their cells.
struct ReturnPath {
  // Into the frame: `l0_x` and `l0_y` from the past reference, the others from the future one.
  MotionCell* field;
  // How much of the frame's uncoded residual each reference should take on, in 256ths.
  std::uint8_t* l0_gains;
  std::uint8_t* l1_gains;
};

struct Propagation {
  const SourceFrame* frame;
  float boost;      // multiplies its importance
  ReturnPath path;  // a result
};

// Takes a P frame and the B frames before it, against coding order, and adds what each inherits to its
// references' importance.
void propagate_tpl(std::span<const Propagation> mini_gop, ThreadPool& threads);

}  // namespace nvc
