// The vectors of NEON. Include vector.h, which says what each function does.
#pragma once

#include <arm_neon.h>

#include "kernels/cpu/simd/vector_memory.h"

namespace nvc {

using Floats4 = float __attribute__((vector_size(16)));

template <>
struct Math<Floats4> {
  static NVC_INLINE Floats4 splat(float value) { return vdupq_n_f32(value); }
  static NVC_INLINE Floats4 fma(Floats4 a, Floats4 b, Floats4 c) { return vfmaq_f32(c, a, b); }
  static NVC_INLINE Floats4 abs(Floats4 x) { return vabsq_f32(x); }
  static NVC_INLINE Floats4 min(Floats4 a, Floats4 b) { return vminq_f32(a, b); }
  static NVC_INLINE Floats4 max(Floats4 a, Floats4 b) { return vmaxq_f32(a, b); }
  static NVC_INLINE Floats4 saturate(Floats4 x) { return min(max(x, splat(0)), splat(1)); }
};

namespace NVC_ISA {

using Floats = Floats4;
using Ints = std::int32_t __attribute__((vector_size(16)));
using Bits = std::uint32_t __attribute__((vector_size(16)));

NVC_INLINE Floats load_bf16(const Bf16* from) { return Floats(vshll_n_u16(vld1_u16(from), 16)); }
NVC_INLINE void store_bf16(Bf16* to, Floats values) {
  vst1_u16(to, vmovn_u32(round_bits_to_bf16(Bits(values))));
}
NVC_INLINE void store_bf16(Bf16* to, Floats low, Floats high) {
  vst1q_u16(
      to, vuzp1q_u16(uint16x8_t(round_bits_to_bf16(Bits(low))), uint16x8_t(round_bits_to_bf16(Bits(high)))));
}
NVC_INLINE Ints load_int16(const std::int16_t* from) { return vmovl_s16(vld1_s16(from)); }
NVC_INLINE int16x4_t round_to_int16(Floats values) { return vqmovn_s32(vcvtnq_s32_f32(values)); }
NVC_INLINE void store_low_bytes(void* to, Floats a, Floats b, Floats c, Floats d) {
  store_vector(to, vuzp1q_u8(uint8x16_t(vuzp1q_u16(uint16x8_t(a), uint16x8_t(b))),
                             uint8x16_t(vuzp1q_u16(uint16x8_t(c), uint16x8_t(d)))));
}
NVC_INLINE Floats limit_magnitude(Floats values, float limit) { return clamp_float(values, -limit, limit); }
NVC_INLINE Floats larger_magnitude(Floats peak, Floats values) { return vmaxq_f32(peak, vabsq_f32(values)); }
NVC_INLINE Floats larger_of_neighbours(Floats low, Floats high) { return vpmaxq_f32(low, high); }
NVC_INLINE std::uint32_t bytes_other_than(const std::uint8_t* bytes, std::uint8_t value) {
  const auto place_values = uint8x16_t(vdupq_n_u64(0x8040201008040201));
  const auto bits = [&](int at) {
    return vbicq_u8(place_values, vceqq_u8(vld1q_u8(bytes + at), vdupq_n_u8(value)));
  };
  uint8x16_t sums = vpaddq_u8(bits(0), bits(16));
  sums = vpaddq_u8(sums, sums);
  return vgetq_lane_u32(uint32x4_t(vpaddq_u8(sums, sums)), 0);
}

}  // namespace NVC_ISA
}  // namespace nvc
