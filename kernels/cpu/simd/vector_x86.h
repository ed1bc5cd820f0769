// The vectors of AVX2 and AVX-512. Include vector.h, which says what each function does.
#pragma once

#include <immintrin.h>

#include "kernels/cpu/simd/vector_memory.h"

namespace nvc {

using Floats8 = float __attribute__((vector_size(32)));
using Bits8 = std::uint32_t __attribute__((vector_size(32)));

template <>
struct Math<Floats8> {
  static NVC_INLINE Floats8 splat(float value) { return _mm256_set1_ps(value); }
  static NVC_INLINE Floats8 fma(Floats8 a, Floats8 b, Floats8 c) { return _mm256_fmadd_ps(a, b, c); }
  static NVC_INLINE Floats8 abs(Floats8 x) { return _mm256_andnot_ps(splat(-0.0F), x); }
  static NVC_INLINE Floats8 min(Floats8 a, Floats8 b) { return _mm256_min_ps(a, b); }
  static NVC_INLINE Floats8 max(Floats8 a, Floats8 b) { return _mm256_max_ps(a, b); }
  static NVC_INLINE Floats8 saturate(Floats8 x) { return min(max(x, splat(0)), splat(1)); }
};

#ifdef __AVX512F__
using Floats16 = float __attribute__((vector_size(64)));

template <>
struct Math<Floats16> {
  static NVC_INLINE Floats16 splat(float value) { return _mm512_set1_ps(value); }
  static NVC_INLINE Floats16 fma(Floats16 a, Floats16 b, Floats16 c) { return _mm512_fmadd_ps(a, b, c); }
  static NVC_INLINE Floats16 abs(Floats16 x) { return _mm512_abs_ps(x); }
  static NVC_INLINE Floats16 min(Floats16 a, Floats16 b) { return _mm512_min_ps(a, b); }
  static NVC_INLINE Floats16 max(Floats16 a, Floats16 b) { return _mm512_max_ps(a, b); }
  static NVC_INLINE Floats16 saturate(Floats16 x) { return min(max(x, splat(0)), splat(1)); }
};
#endif

namespace NVC_ISA {

#ifdef __AVX512F__
using Floats = Floats16;
using Ints = std::int32_t __attribute__((vector_size(64)));
using Bits = std::uint32_t __attribute__((vector_size(64)));

NVC_INLINE Floats load_bf16(const Bf16* from) {
  const auto sources = __m512i(Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 16);
  return Floats(_mm512_maskz_permutexvar_epi16(0xAAAAAAAA, sources,
                                               _mm512_castsi256_si512(load_vector<__m256i>(from))));
}
NVC_INLINE void store_bf16(Bf16* to, Floats values) {
  store_vector(to, _mm512_cvtepi32_epi16(__m512i(round_bits_to_bf16(Bits(values)))));
}
NVC_INLINE void store_bf16(Bf16* to, Floats low, Floats high) {
  // Both vectors are rounded at once, as 16-bit halves: their lanes alternate until the last step.
  const auto swap = __m512i(Ints{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3} * 0x04040404 + 0x01000302);
  const __m512i kept = _mm512_mask_shuffle_epi8(__m512i(high), 0x3333333333333333, __m512i(low), swap);
  const __m512i dropped = _mm512_mask_shuffle_epi8(__m512i(low), 0xCCCCCCCCCCCCCCCC, __m512i(high), swap);
  const __m512i one = _mm512_set1_epi16(1);
  const __mmask32 up = _mm512_cmpgt_epu16_mask(dropped | (kept & one), _mm512_set1_epi16(-0x8000));
  const auto order =
      __m512i(Ints{0, 4, 8, 12, 16, 20, 24, 28, 1, 5, 9, 13, 17, 21, 25, 29} * 0x10001 + 0x20000);
  store_vector(to, _mm512_permutexvar_epi16(order, _mm512_mask_add_epi16(kept, up, kept, one)));
}
NVC_INLINE Ints load_int16(const std::int16_t* from) {
  return Ints(_mm512_cvtepi16_epi32(load_vector<__m256i>(from)));
}
NVC_INLINE __m256i round_to_int16(Floats values) {
  return _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(values));
}
NVC_INLINE void store_low_bytes(void* to, Floats values) {
  store_vector(to, _mm512_cvtepi32_epi8(__m512i(values)));
}
NVC_INLINE void store_low_bytes(void* to, Floats a, Floats b, Floats c, Floats d) {
  const __m512i low_bytes = _mm512_set1_epi32(0x0C080400);
  __m512i bytes = _mm512_shuffle_epi8(__m512i(a), low_bytes);
  bytes = _mm512_mask_shuffle_epi8(bytes, 0x00F000F000F000F0, __m512i(b), low_bytes);
  bytes = _mm512_mask_shuffle_epi8(bytes, 0x0F000F000F000F00, __m512i(c), low_bytes);
  bytes = _mm512_mask_shuffle_epi8(bytes, 0xF000F000F000F000, __m512i(d), low_bytes);
  const auto order = __m512i(Ints{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15});
  store_vector(to, _mm512_permutexvar_epi32(order, bytes));
}
NVC_INLINE Floats limit_magnitude(Floats values, float limit) {
  return _mm512_range_ps(values, _mm512_set1_ps(limit), 0b0010);
}
NVC_INLINE Floats larger_magnitude(Floats peak, Floats values) {
  return _mm512_range_ps(peak, values, 0b1011);
}
NVC_INLINE Floats larger_of_neighbours(Floats low, Floats high) {
  const Ints even{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  return _mm512_max_ps(_mm512_permutex2var_ps(low, __m512i(even), high),
                       _mm512_permutex2var_ps(low, __m512i(even + 1), high));
}
NVC_INLINE std::uint32_t bytes_other_than(const std::uint8_t* bytes, std::uint8_t value) {
  return _mm256_cmpneq_epi8_mask(load_vector<__m256i>(bytes), _mm256_set1_epi8(static_cast<char>(value)));
}
#else
using Floats = Floats8;
using Ints = std::int32_t __attribute__((vector_size(32)));

NVC_INLINE Floats load_bf16(const Bf16* from) {
  const auto sources = __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} * 0x02020000 + 0x01008080);
  return Floats(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_vector<__m128i>(from)), sources));
}
NVC_INLINE void store_bf16(Bf16* to, Floats values) {
  const auto bits = __m256i(round_bits_to_bf16(Bits8(values)));
  store_vector(to, _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)));
}
NVC_INLINE void store_bf16(Bf16* to, Floats low, Floats high) {
  const __m256i halves =
      _mm256_packus_epi32(__m256i(round_bits_to_bf16(Bits8(low))), __m256i(round_bits_to_bf16(Bits8(high))));
  store_vector(to, _mm256_permute4x64_epi64(halves, 0b11011000));
}
NVC_INLINE Ints load_int16(const std::int16_t* from) {
  return Ints(_mm256_cvtepi16_epi32(load_vector<__m128i>(from)));
}
NVC_INLINE __m128i round_to_int16(Floats values) {
  const __m256i rounded = _mm256_cvtps_epi32(values);
  return _mm_packs_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
}
NVC_INLINE void store_low_bytes(void* to, Floats values) {
  const __m256i bytes = _mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi32(0x0C080400));
  store_vector(to, _mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                                        _mm256_extracti128_si256(bytes, 1))));
}
NVC_INLINE void store_low_bytes(void* to, Floats a, Floats b, Floats c, Floats d) {
  const auto low = [](Floats values) { return __m256i(Ints(values) & 0xFF); };
  const __m256i bytes =
      _mm256_packus_epi16(_mm256_packus_epi32(low(a), low(b)), _mm256_packus_epi32(low(c), low(d)));
  store_vector(to, _mm256_permutevar8x32_epi32(bytes, __m256i(Ints{0, 4, 1, 5, 2, 6, 3, 7})));
}
NVC_INLINE Floats limit_magnitude(Floats values, float limit) { return clamp_float(values, -limit, limit); }
NVC_INLINE Floats larger_magnitude(Floats peak, Floats values) {
  return Math<Floats>::max(peak, Math<Floats>::abs(values));
}
NVC_INLINE Floats larger_of_neighbours(Floats low, Floats high) {
  const __m256 pairs =
      _mm256_max_ps(_mm256_shuffle_ps(low, high, 0b10001000), _mm256_shuffle_ps(low, high, 0b11011101));
  return Floats(_mm256_permute4x64_epi64(__m256i(pairs), 0b11011000));
}
NVC_INLINE std::uint32_t bytes_other_than(const std::uint8_t* bytes, std::uint8_t value) {
  return ~_mm256_movemask_epi8(
      _mm256_cmpeq_epi8(load_vector<__m256i>(bytes), _mm256_set1_epi8(static_cast<char>(value))));
}
#endif

}  // namespace NVC_ISA
}  // namespace nvc
