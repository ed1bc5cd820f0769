// The int8 dot product of this instruction set's vectors.
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace nvc::NVC_ISA {

#ifdef __aarch64__
constexpr int kActivationOffset = 0;
#else
// The instructions want unsigned activations. A packed matrix holds the sums that undo this.
constexpr int kActivationOffset = 128;
#endif

// `weights` has four int8 values for each output lane. multiply_add() adds their dot products with one
// position's four activations, which every lane repeats. A panel of sums is kProductRows positions by
// kProductVectors vectors of outputs, and stays in registers.
#if defined(__AVX512VNNI__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 4;

NVC_INLINE void multiply_add(Ints& sums, Ints activations, Ints weights) {
  // With the intrinsic, GCC copies every sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(activations), "v"(weights));
}
#elif defined(__AVXVNNI__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 2;

NVC_INLINE void multiply_add(Ints& sums, Ints activations, Ints weights) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(activations), "x"(weights));
}
#elif defined(__aarch64__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 4;

NVC_INLINE void multiply_add(Ints& sums, Ints activations, Ints weights) {
  sums = Ints(vdotq_s32(int32x4_t(sums), int8x16_t(activations), int8x16_t(weights)));
}
#else
// Products are first added in pairs, which saturate at 16 bits. packed_matrix.h keeps them from that.
#define NVC_PAIRED_PRODUCT

#ifdef __AVX512F__
constexpr int kProductRows = 6;
constexpr int kProductVectors = 4;

NVC_INLINE Words multiply_pairs(Ints activations, Ints weights) {
  return Words(_mm512_maddubs_epi16(__m512i(activations), __m512i(weights)));
}
NVC_INLINE Ints add_pairs(Words pairs) {
  return Ints(_mm512_madd_epi16(__m512i(pairs), _mm512_set1_epi16(1)));
}
#else
constexpr int kProductRows = 4;
constexpr int kProductVectors = 2;

NVC_INLINE Words multiply_pairs(Ints activations, Ints weights) {
  return Words(_mm256_maddubs_epi16(__m256i(activations), __m256i(weights)));
}
NVC_INLINE Ints add_pairs(Words pairs) {
  return Ints(_mm256_madd_epi16(__m256i(pairs), _mm256_set1_epi16(1)));
}
#endif

NVC_INLINE void multiply_add(Ints& sums, Ints activations, Ints weights) {
  sums += add_pairs(multiply_pairs(activations, weights));
  asm("" : "+v"(sums));  // keeps the sum in one register
}
#endif

}  // namespace nvc::NVC_ISA
