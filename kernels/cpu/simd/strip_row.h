// Rows of sixteen samples: one vector of AVX2, or two of NEON.
#pragma once

#include "kernels/cpu/simd/vector.h"
#include "kernels/picture/view.h"

namespace nvc::NVC_ISA {

constexpr int kStripLanes = 16;

// Sixteen samples of luma, or eight of U and then the same eight of V.
using StripRow = Vector<Sample, kStripLanes>;
// Sums for half of them.
using StripSums = Vector<std::int32_t, kStripLanes / 2>;

// These treat the halves of a row apart:
//
//   load_halves                      eight samples from each of two places
//   pair_products                    the sum of each two neighbours' products
//   merge_even_and_odd               the low 16 bits of sums from each in turn
//   interleave_low, interleave_high  four samples of each in turn
//   pack_sums                        four sums of each, saturated
//   limit_samples                    clamps to 0..kSampleMax
#ifdef __aarch64__
template <class Result, class Halves, class Operand, class Operation>
NVC_INLINE Result on_halves(Operand a, Operand b, const Operation& operation) {
  const auto first = reinterpret_bits<Halves>(a);
  const auto second = reinterpret_bits<Halves>(b);
  return reinterpret_bits<Result>(int16x8x2_t{int16x8_t(operation(first.val[0], second.val[0])),
                                              int16x8_t(operation(first.val[1], second.val[1]))});
}

NVC_INLINE StripRow load_halves(const Sample* low, const Sample* high) {
  return reinterpret_bits<StripRow>(int16x8x2_t{vld1q_s16(low), vld1q_s16(high)});
}
NVC_INLINE StripSums pair_products(StripRow a, StripRow b) {
  return on_halves<StripSums, int16x8x2_t>(a, b, [](int16x8_t x, int16x8_t y) {
    return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
  });
}
NVC_INLINE StripRow merge_even_and_odd(StripSums even, StripSums odd) {
  return on_halves<StripRow, int16x8x2_t>(even, odd,
                                          [](int16x8_t x, int16x8_t y) { return vtrn1q_s16(x, y); });
}
NVC_INLINE StripRow interleave_low(StripRow a, StripRow b) {
  return on_halves<StripRow, int16x8x2_t>(a, b, [](int16x8_t x, int16x8_t y) { return vzip1q_s16(x, y); });
}
NVC_INLINE StripRow interleave_high(StripRow a, StripRow b) {
  return on_halves<StripRow, int16x8x2_t>(a, b, [](int16x8_t x, int16x8_t y) { return vzip2q_s16(x, y); });
}
NVC_INLINE StripRow pack_sums(StripSums low, StripSums high) {
  return on_halves<StripRow, int32x4x2_t>(
      low, high, [](int32x4_t x, int32x4_t y) { return vqmovn_high_s32(vqmovn_s32(x), y); });
}
NVC_INLINE StripRow limit_samples(StripRow row) {
  return on_halves<StripRow, int16x8x2_t>(row, StripRow{} + kSampleMax, [](int16x8_t x, int16x8_t most) {
    return clamped(x, int16x8_t{}, most);
  });
}
NVC_INLINE StripRow absolute_differences(StripRow a, StripRow b) {
  return on_halves<StripRow, int16x8x2_t>(a, b, [](int16x8_t x, int16x8_t y) { return vabdq_s16(x, y); });
}
#else
NVC_INLINE StripRow load_halves(const Sample* low, const Sample* high) {
  return StripRow(_mm256_set_m128i(load_vector<__m128i>(high), load_vector<__m128i>(low)));
}
NVC_INLINE StripSums pair_products(StripRow a, StripRow b) {
  return StripSums(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
NVC_INLINE StripRow merge_even_and_odd(StripSums even, StripSums odd) {
  return StripRow(_mm256_blend_epi16(__m256i(even), _mm256_slli_epi32(__m256i(odd), 16), 0xAA));
}
NVC_INLINE StripRow interleave_low(StripRow a, StripRow b) {
  return StripRow(_mm256_unpacklo_epi16(__m256i(a), __m256i(b)));
}
NVC_INLINE StripRow interleave_high(StripRow a, StripRow b) {
  return StripRow(_mm256_unpackhi_epi16(__m256i(a), __m256i(b)));
}
NVC_INLINE StripRow pack_sums(StripSums low, StripSums high) {
  return StripRow(_mm256_packs_epi32(__m256i(low), __m256i(high)));
}
template <class Row>
NVC_INLINE Row limit_samples(Row row) {
  return clamped(row, Row{}, Row{} + kSampleMax);
}
NVC_INLINE StripRow absolute_differences(StripRow a, StripRow b) {
  return StripRow(_mm256_abs_epi16(__m256i(a - b)));
}
#endif

#ifdef __AVX512BW__
// The same for two rows' worth.
NVC_INLINE Ints pair_products(Words a, Words b) { return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
NVC_INLINE Words merge_even_and_odd(Ints even, Ints odd) {
  return Words(_mm512_mask_blend_epi16(0xAAAAAAAA, __m512i(even), _mm512_slli_epi32(__m512i(odd), 16)));
}
NVC_INLINE Words interleave_low(Words a, Words b) {
  return Words(_mm512_unpacklo_epi16(__m512i(a), __m512i(b)));
}
NVC_INLINE Words interleave_high(Words a, Words b) {
  return Words(_mm512_unpackhi_epi16(__m512i(a), __m512i(b)));
}
NVC_INLINE Words pack_sums(Ints low, Ints high) {
  return Words(_mm512_packs_epi32(__m512i(low), __m512i(high)));
}
#endif

}  // namespace nvc::NVC_ISA
