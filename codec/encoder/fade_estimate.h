// Guesses a reference's weight from the luma's distribution, which motion hardly changes.
#pragma once

#include "codec/common/host_plane.h"
#include "kernels/picture/weights.h"

namespace nvc {

// The means of the eighths of the samples, from the darkest, in 8-bit values.
using LumaOctiles = std::array<float, 8>;

[[nodiscard]] LumaOctiles luma_octiles(const HostPlane& luma);

// No weight, unless a straight line explains a clear change. Motion may still have caused that.
[[nodiscard]] ReferenceWeight guess_weight(const LumaOctiles& reference, const LumaOctiles& frame);

}  // namespace nvc
