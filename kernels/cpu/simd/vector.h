// The widest float vectors of this instruction set. Its own header gives Floats, Ints and:
//
//   load_bf16, load_int16    widen a vector's worth of values
//   store_bf16               rounds one vector or two
//   round_to_int16           rounds to nearest even, and saturates
//   store_low_bytes          keeps the low byte of each lane's bits
//   limit_magnitude          clamps to -limit..limit
//   larger_magnitude         max(peak, |values|)
//   larger_of_neighbours     the larger of each pair of lanes, through one vector and then another
//   bytes_other_than         a bit for each of 32 bytes
#pragma once

#ifdef __aarch64__
#include "kernels/cpu/simd/vector_neon.h"
#else
#include "kernels/cpu/simd/vector_x86.h"
#endif
#include "kernels/gemm/tensor_view.h"

namespace nvc::NVC_ISA {

constexpr int kFloatLanes = kLanesOf<Floats>;
using Words = Vector<std::int16_t, 2 * kFloatLanes>;

NVC_INLINE Floats splat(float value) { return Math<Floats>::splat(value); }
NVC_INLINE Floats load_floats(const float* from) { return load_vector<Floats>(from); }
NVC_INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

NVC_INLINE Floats load_channels(const TensorView& tensor, std::ptrdiff_t at) {
  return tensor.element == Element::kFloat ? load_floats(tensor.floats() + at)
                                           : load_bf16(tensor.halves() + at);
}

NVC_INLINE void store_channels(const TensorView& tensor, std::ptrdiff_t at, Floats values) {
  if (tensor.element == Element::kFloat) {
    store_vector(tensor.floats() + at, values);
  } else {
    store_bf16(tensor.halves() + at, values);
  }
}

}  // namespace nvc::NVC_ISA
