// Estimates a frame's global motion: the same on every device.
#pragma once

#include <optional>

#include "kernels/motion/field.h"
#include "kernels/picture/view.h"
#include "kernels/runtime/device.h"

namespace nvc {

// It fits most of `searched`, a field in device memory whose vectors count from zero, and then improves on
// that by optical flow. It gives nothing where leaves would do as well. It waits for the queue.
[[nodiscard]] std::optional<GlobalMotion> estimate_global_motion(Device& device, Queue& queue,
                                                                 const MotionCell* searched,
                                                                 const PictureView& source,
                                                                 const PictureView& l0, const PictureView& l1,
                                                                 bool two_references);

}  // namespace nvc
