// Version 1's intra block copy: a keyframe's cells may repeat earlier parts of its own hidden layer.
#pragma once

#include <span>

#include "kernels/motion/field.h"
#include "kernels/picture/view.h"

namespace nvc {

// Normative, in host memory. The vectors count whole luma samples, and any are safe.
void apply_block_copies(std::span<const MotionCell> field, const PictureView& picture);

}  // namespace nvc
