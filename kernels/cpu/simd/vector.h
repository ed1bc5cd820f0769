// Float vectors of this instruction set, and their conversions.
#pragma once

#include <immintrin.h>

#include "kernels/tensor_view.h"

namespace nvc {

using Floats8 = float __attribute__((vector_size(32)));
using Ints8 = std::int32_t __attribute__((vector_size(32)));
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

template <class Vector>
NVC_INLINE Vector load_vector(const void* from) {
  Vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
NVC_INLINE void store_vector(void* to, Vector vector) {
  memcpy(to, &vector, sizeof vector);
}

NVC_INLINE void store_bf16(Bf16* to, Floats8 values) {
  const auto bits = reinterpret_bits<__m256i>(round_bits_to_bf16(reinterpret_bits<Bits8>(values)));
  store_vector(to, _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)));
}

NVC_INLINE Floats8 floats_from_int16(__m128i values) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(values));
}

// Rounds to nearest even, and saturates.
NVC_INLINE __m128i round_to_int16(Floats8 values) {
  const __m256i rounded = _mm256_cvtps_epi32(values);
  return _mm_packs_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
}

NVC_INLINE float largest(Floats8 values) {
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

// From here on, the widest vectors.
#ifdef __AVX512F__
using Floats = Floats16;
using Ints = std::int32_t __attribute__((vector_size(64)));
using Bits = std::uint32_t __attribute__((vector_size(64)));

NVC_INLINE Floats load_bf16(const Bf16* from) {
  return reinterpret_bits<Floats>(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load_vector<__m256i>(from)), 16));
}
NVC_INLINE void store_bf16(Bf16* to, Floats values) {
  const Bits bits = round_bits_to_bf16(reinterpret_bits<Bits>(values));
  store_vector(to, _mm512_cvtepi32_epi16(reinterpret_bits<__m512i>(bits)));
}
NVC_INLINE Ints load_int16(const std::int16_t* from) {
  return reinterpret_bits<Ints>(_mm512_cvtepi16_epi32(load_vector<__m256i>(from)));
}
NVC_INLINE __m256i round_to_int16(Floats values) {
  return _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(values));
}
NVC_INLINE void store_low_bytes(void* to, Floats values) {
  store_vector(to, _mm512_cvtepi32_epi8(_mm512_castps_si512(values)));
}
NVC_INLINE Floats larger_magnitude(Floats peak, Floats values) {
  return _mm512_range_ps(peak, values, 0b1011);
}
NVC_INLINE float largest(Floats values) { return _mm512_reduce_max_ps(values); }
#else
using Floats = Floats8;
using Ints = Ints8;

NVC_INLINE Floats load_bf16(const Bf16* from) {
  return reinterpret_bits<Floats>(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_vector<__m128i>(from)), 16));
}
NVC_INLINE Ints load_int16(const std::int16_t* from) {
  return reinterpret_bits<Ints>(_mm256_cvtepi16_epi32(load_vector<__m128i>(from)));
}
NVC_INLINE void store_low_bytes(void* to, Floats values) {
  const __m256i bytes = _mm256_shuffle_epi8(_mm256_castps_si256(values), _mm256_set1_epi32(0x0C080400));
  store_vector(to, _mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                                        _mm256_extracti128_si256(bytes, 1))));
}
NVC_INLINE Floats larger_magnitude(Floats peak, Floats values) {
  return Math<Floats>::max(peak, Math<Floats>::abs(values));
}
#endif

constexpr int kFloatLanes = sizeof(Floats) / sizeof(float);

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

}  // namespace NVC_ISA
}  // namespace nvc
