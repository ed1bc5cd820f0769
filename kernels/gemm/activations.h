// Smooth activations from exactly rounded operations alone, so that every device gives the same bits.
// Each takes a float or a SIMD vector.
#pragma once

#include "kernels/gemm/arithmetic.h"

namespace nvc {

// The int32 type with as many lanes as T.
template <class T>
struct LanesOf {
  using Ints = decltype(T{} < T{});  // NOLINT(misc-redundant-expression)
};
template <>
struct LanesOf<float> {
  using Ints = std::int32_t;
};

template <class T, class... Rest>
NVC_INLINE T polynomial(T x, float constant, Rest... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Math<T>::splat(constant);
  } else {
    return Math<T>::fma(polynomial(x, higher...), x, Math<T>::splat(constant));
  }
}

// e^x within 2 ulp. x is held to -87..87, where the result is a normal number.
template <class T>
NVC_INLINE T exponential(T x) {
  using M = Math<T>;
  x = clamp_float(x, -87, 87);
  const T biased = M::fma(x, M::splat(1.44269504F), M::splat(kRoundingBias));
  const T octaves = biased - kRoundingBias;
  const T rest = M::fma(octaves, M::splat(2.12194440e-4F), M::fma(octaves, M::splat(-0.693359375F), x));
  const auto exponent = reinterpret_bits<typename LanesOf<T>::Ints>(biased) - (kRoundingBiasBits - 127);
  return polynomial(rest, 1.0F, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040) *
         reinterpret_bits<T>(exponent << 23);
}

// x * sigmoid(4x).
template <class T>
NVC_INLINE T weighted_silu(T x) {
  return x / (exponential(x * -4.0F) + 1.0F);
}

// x * Phi(x), with Phi within 3e-7 (Abramowitz and Stegun, 26.2.17).
template <class T>
NVC_INLINE T gelu(T x) {
  using M = Math<T>;
  const T t = 1.0F / M::fma(M::abs(x), M::splat(0.2316419F), M::splat(1));
  const T tail = exponential(x * x * -0.5F) * (t * 0.39894228F) *
                 polynomial(t, 0.319381530F, -0.356563782F, 1.781477937F, -1.821255978F, 1.330274429F);
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

}  // namespace nvc
