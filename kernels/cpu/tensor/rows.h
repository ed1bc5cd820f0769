// Rows of any element type and stride, to and from floats.
#pragma once

#include "kernels/cpu/tensor/install.h"

namespace nvc::ops::NVC_ISA {

// Also clears the rest of the last vector.
void read_row(const void* from, DType type, std::ptrdiff_t stride, int count, float* to);
void write_row(void* to, DType type, std::ptrdiff_t stride, int count, const float* from);

#ifdef __AVX512F__
NVC_INLINE Floats load_f16(const void* from) { return _mm512_cvtph_ps(load_vector<__m256i>(from)); }
NVC_INLINE void store_f16(void* to, Floats values) {
  store_vector(to, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
}
NVC_INLINE Ints load_int8(const void* from) {
  return reinterpret_bits<Ints>(_mm512_cvtepi8_epi32(load_vector<__m128i>(from)));
}
NVC_INLINE Ints gather(const void* from, Ints offsets) {
  return reinterpret_bits<Ints>(_mm512_i32gather_epi32(reinterpret_bits<__m512i>(offsets), from, 1));
}
NVC_INLINE Floats permute(Floats values, Ints lanes) {
  return _mm512_permutexvar_ps(reinterpret_bits<__m512i>(lanes), values);
}
NVC_INLINE Ints lane_numbers() { return Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; }

// The packing saturates, and a NaN or a large negative value converts to the lowest integer.
NVC_INLINE void store_int8(void* to, const Floats (&values)[4]) {
  const auto rounded = [&](int i) { return _mm512_cvtps_epi32(_mm512_min_ps(splat(127), values[i])); };
  const __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32(rounded(0), rounded(1)),
                                           _mm512_packs_epi32(rounded(2), rounded(3)));
  store_vector(to, permute(_mm512_castsi512_ps(bytes), lane_numbers() % 4 * 4 + lane_numbers() / 4));
}
#else
NVC_INLINE Floats load_f16(const void* from) { return _mm256_cvtph_ps(load_vector<__m128i>(from)); }
NVC_INLINE void store_f16(void* to, Floats values) {
  store_vector(to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
}
NVC_INLINE Ints load_int8(const void* from) {
  return reinterpret_bits<Ints>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load_vector<std::int64_t>(from))));
}
NVC_INLINE Ints gather(const void* from, Ints offsets) {
  return reinterpret_bits<Ints>(
      _mm256_i32gather_epi32(static_cast<const int*>(from), reinterpret_bits<__m256i>(offsets), 1));
}
NVC_INLINE Floats permute(Floats values, Ints lanes) {
  return _mm256_permutevar8x32_ps(values, reinterpret_bits<__m256i>(lanes));
}
NVC_INLINE Ints lane_numbers() { return Ints{0, 1, 2, 3, 4, 5, 6, 7}; }

NVC_INLINE void store_int8(void* to, const Floats (&values)[4]) {
  const auto rounded = [&](int i) { return _mm256_cvtps_epi32(_mm256_min_ps(splat(127), values[i])); };
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(rounded(0), rounded(1)),
                                           _mm256_packs_epi32(rounded(2), rounded(3)));
  store_vector(to, permute(_mm256_castsi256_ps(bytes), lane_numbers() % 2 * 4 + lane_numbers() / 2));
}
#endif

}  // namespace nvc::ops::NVC_ISA
