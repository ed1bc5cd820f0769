// The int8 dot product of this instruction set's vectors, and the layout of the matrices that it reads.
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace nvc::NVC_ISA {

// A Weights holds four int8 weights for each output lane; multiply_add() adds their dot products with one
// position's four activations.
#if defined(__AVX512VNNI__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 4;
// The instruction wants unsigned activations. The packed matrix holds the sums that undo this.
constexpr int kActivationOffset = 128;

struct Weights {
  __m512i values;

  static NVC_INLINE Weights load(const void* from) { return {load_vector<__m512i>(from)}; }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    // With the intrinsic, GCC copies every sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(activations), "v"(values));
  }
};
#elif defined(__AVXVNNI__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 2;
constexpr int kActivationOffset = 128;

struct Weights {
  __m256i values;

  static NVC_INLINE Weights load(const void* from) { return {load_vector<__m256i>(from)}; }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(activations), "x"(values));
  }
};
#elif defined(__aarch64__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 4;
constexpr int kActivationOffset = 0;

struct Weights {
  int8x16_t values;

  static NVC_INLINE Weights load(const void* from) { return {load_vector<int8x16_t>(from)}; }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    sums = Ints(vdotq_s32(int32x4_t(sums), int8x16_t(activations), values));
  }
};
#elif defined(__AVX512F__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 2;
constexpr int kActivationOffset = 0;

struct Weights {
  __m512i magnitudes;
  __mmask64 negative;

  static NVC_INLINE Weights load(const void* from) {
    const auto values = load_vector<__m512i>(from);
    return {_mm512_abs_epi8(values), _mm512_movepi8_mask(values)};
  }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    const auto bytes = reinterpret_bits<__m512i>(activations);
    const __m512i signed_bytes = _mm512_mask_sub_epi8(bytes, negative, _mm512_setzero_si512(), bytes);
    sums += reinterpret_bits<Ints>(
        _mm512_madd_epi16(_mm512_maddubs_epi16(magnitudes, signed_bytes), _mm512_set1_epi16(1)));
    asm("" : "+v"(sums));
  }
};
#else
constexpr int kProductRows = 4;
constexpr int kProductVectors = 2;
constexpr int kActivationOffset = 0;

// Moving the weights' signs onto the activations keeps vpmaddubsw from saturating: 2 * 127 * 127 fits.
struct Weights {
  __m256i values;
  __m256i magnitudes;

  static NVC_INLINE Weights load(const void* from) {
    const auto values = load_vector<__m256i>(from);
    return {values, _mm256_abs_epi8(values)};
  }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    const __m256i signed_bytes = _mm256_sign_epi8(reinterpret_bits<__m256i>(activations), values);
    sums += reinterpret_bits<Ints>(
        _mm256_madd_epi16(_mm256_maddubs_epi16(magnitudes, signed_bytes), _mm256_set1_epi16(1)));
    asm("" : "+x"(sums));  // keeps the sum in one register
  }
};
#endif

// A packed matrix is strips of 16 rows: their 16 starting sums, then 16 x 4 weights for each 4 columns.
constexpr int kStripRows = 16;
constexpr int kStripLine = 64;
NVC_INLINE constexpr std::ptrdiff_t strip_bytes(int depth) { return row_offset(1 + depth / 4, kStripLine); }

}  // namespace nvc::NVC_ISA
