// Passes a frame's importance back, along its motion, to the areas that it is predicted from.
#pragma once

#include "codec/source_frame.h"

namespace nvc {

// The way back from a frame to its references, for each of their cells.
struct ReturnPath {
  // Into the frame: `past_x` and `past_y` from the past reference, the others from the future one.
  MotionCell* field;
  // How much of the frame's uncoded residual each reference should take on, in 256ths.
  std::uint8_t* past_gains;
  std::uint8_t* future_gains;
};

// The frame's own importance must be complete; it counts `boost` times.
void propagate_importance(const SourceFrame& frame, float boost, const ReturnPath& path);

}  // namespace nvc
