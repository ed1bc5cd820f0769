// Intra block copy: a keyframe's cells may repeat earlier parts of its own base layer, as the letters on a
// screen do.
#pragma once

#include <span>

#include "kernels/motion/field.h"
#include "kernels/picture/view.h"

namespace nvc {

// Normative, in host memory. The vectors count whole luma samples, and any are safe.
void apply_block_copies(std::span<const MotionCell> field, const PictureView& picture);

// A chroma sample at a luma displacement: the rounded mean of the one, two or four around that place.
[[nodiscard]] Sample displaced_chroma(const PictureView& picture, int plane, int x, int y,
                                      const MotionCell& cell);

}  // namespace nvc
