// Helpers for code that is compiled for the host, for each instruction set and for the GPU.
#pragma once

#include <cstddef>
#include <cstdint>

// Always inlined: the linker must never hand an AVX-512 copy of such a function to baseline code.
#ifdef __CUDACC__
#define NVC_INLINE __host__ __device__ __forceinline__
#else
#define NVC_INLINE inline __attribute__((always_inline))
#endif

// Before a loop that a GPU must unroll to keep its arrays in registers.
#ifdef __CUDA_ARCH__
#define NVC_UNROLL _Pragma("unroll")
#else
#define NVC_UNROLL
#endif

namespace nvc {

template <class T>
NVC_INLINE constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
NVC_INLINE constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

// These three also take SIMD vectors.
template <class T>
NVC_INLINE constexpr T minimum(T a, T b) {
  return a < b ? a : b;
}

template <class T>
NVC_INLINE constexpr T maximum(T a, T b) {
  return a > b ? a : b;
}

template <class T>
NVC_INLINE constexpr T clamped(T value, T low, T high) {
  return minimum(maximum(value, low), high);
}

// The offset of `row` in an array of rows of `stride` elements. It passes 32 bits for large pictures.
NVC_INLINE constexpr std::ptrdiff_t row_offset(std::ptrdiff_t row, std::ptrdiff_t stride) {
  return row * stride;
}

}  // namespace nvc
