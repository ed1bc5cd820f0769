// Chooses a keyframe's DC predictor and chroma QP offsets.
#pragma once

#include "codec/syntax/keyframe_parameters.h"
#include "kernels/picture/view.h"

namespace nvc {

// The picture is in host memory, and the step in 8-bit values.
[[nodiscard]] KeyframeParameters choose_keyframe_parameters(const PictureView& picture, float step);

}  // namespace nvc
