// Passes a frame's importance back, along its motion, to the areas that it is predicted from.
#pragma once

#include "codec/encoder/source_frame.h"

namespace nvc {

// The way back from a frame to its references, for each of their cells.
struct ReturnPath {
  // Into the frame: `past_x` and `past_y` from the past reference, the others from the future one.
  MotionCell* field;
  // How much of the frame's uncoded residual each reference should take on, in 256ths.
  std::uint8_t* past_gains;
  std::uint8_t* future_gains;
};

struct Propagation {
  const SourceFrame* frame;
  float boost;      // multiplies its importance
  ReturnPath path;  // a result
};

// Takes a P frame and the B frames before it, against coding order, and adds what each inherits to its
// references' importance.
void propagate_importance(std::span<const Propagation> group, ThreadPool& threads);

}  // namespace nvc
