// How the encoder trades errors for bits.
#pragma once

#include <bit>

#include "kernels/search/cost.h"
#include "nn/model.h"

namespace nvc {

// One bit is worth this much squared error, in quantiser steps. Models are trained at this price.
constexpr float kErrorPerBit = 0.11F;

// Of 1 or more. Unlike std::log2, it is the same on every machine.
inline float binary_log(float value) {
  return static_cast<float>(energy_distortion(std::bit_cast<int>(value))) / (1 << kDistortionBits);
}

// How many QP codes finer to code what counts this many times. The best step goes with the inverse root:
// three QPs for each doubling.
inline float tpl_qp_codes(float tpl_weights) {
  return 3 * kCodesPerQp * binary_log(maximum(1.0F, tpl_weights));
}

}  // namespace nvc
