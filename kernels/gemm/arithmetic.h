// The normative arithmetic between matrix products, written once for scalars, SIMD vectors and the GPU.
// It uses only operations that IEEE 754 rounds exactly, and the build never contracts or reorders them.
#pragma once

#include <cstring>

#include "kernels/runtime/portable.h"

namespace nvc {

template <class To, class From>
NVC_INLINE To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Each SIMD type specialises this.
template <class T>
struct Math;

template <>
struct Math<float> {
  static NVC_INLINE float splat(float value) { return value; }
#ifdef __CUDA_ARCH__
  static NVC_INLINE float fma(float a, float b, float c) { return __fmaf_rn(a, b, c); }
  static NVC_INLINE float abs(float x) { return fabsf(x); }
  static NVC_INLINE float min(float a, float b) { return fminf(a, b); }
  static NVC_INLINE float max(float a, float b) { return fmaxf(a, b); }
  static NVC_INLINE float saturate(float x) { return __saturatef(x); }
#else
  static NVC_INLINE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
  static NVC_INLINE float abs(float x) { return __builtin_fabsf(x); }
  static NVC_INLINE float min(float a, float b) { return minimum(a, b); }
  static NVC_INLINE float max(float a, float b) { return maximum(a, b); }
  static NVC_INLINE float saturate(float x) { return clamped(x, 0.0F, 1.0F); }
#endif
};

template <class T>
NVC_INLINE T clamp_float(T x, float low, float high) {
  return Math<T>::min(Math<T>::max(x, Math<T>::splat(low)), Math<T>::splat(high));
}

// Every layer's output is held to this, so that no stream can lead to an infinity or a NaN.
constexpr float kActivationLimit = 65536;

template <class T>
NVC_INLINE T limit_activation(T x) {
  return clamp_float(x, -kActivationLimit, kActivationLimit);
}

template <class T>
NVC_INLINE T hardswish(T x) {
  return x * Math<T>::saturate(Math<T>::fma(x, Math<T>::splat(1.0F / 6), Math<T>::splat(0.5F)));
}

// DCVC-RT's WSiLU, x sigmoid(4x), with the sigmoid's tangent in place of it.
template <class T>
NVC_INLINE T hard_wsilu(T x) {
  return x * Math<T>::saturate(x + 0.5F);
}

// Adding this rounds a value under 2^22 to the nearest integer, ties to even, and leaves it in the low bits.
constexpr float kRoundingBias = 12582912;
constexpr std::int32_t kRoundingBiasBits = 0x4B400000;

NVC_INLINE int round_to_int(float x) {
  return reinterpret_bits<std::int32_t>(x + kRoundingBias) - kRoundingBiasBits;
}

// Maps a row of activations onto -127..127, given its largest magnitude.
class RowQuantiser {
 public:
  NVC_INLINE explicit RowQuantiser(float peak) : peak_(Math<float>::max(peak, 0x1p-20F)) {}

  [[nodiscard]] NVC_INLINE float scale() const { return peak_ * (1.0F / 127); }
  [[nodiscard]] NVC_INLINE float inverse() const { return 127 / peak_; }

  // The result's low byte is the int8 value.
  static NVC_INLINE std::uint32_t quantise(float x, float inverse) {
    return reinterpret_bits<std::uint32_t>(Math<float>::fma(x, inverse, kRoundingBias));
  }

 private:
  float peak_;
};

// Adds an int32 sum of products, which is small enough to convert exactly, to a running total.
template <class T>
NVC_INLINE T add_product(T total, T sum, T row_scale, T weight_scale) {
  return Math<T>::fma(sum, row_scale * weight_scale, total);
}

using Bf16 = std::uint16_t;

// Rounds float bits to bf16's, to nearest even, keeping denormals. Also takes vectors of uint32.
template <class Bits>
NVC_INLINE Bits round_bits_to_bf16(Bits bits) {
  return (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
}

NVC_INLINE Bf16 to_bf16(float x) {
  return static_cast<Bf16>(round_bits_to_bf16(reinterpret_bits<std::uint32_t>(x)));
}
NVC_INLINE float from_bf16(Bf16 x) { return reinterpret_bits<float>(std::uint32_t{x} << 16); }

}  // namespace nvc
