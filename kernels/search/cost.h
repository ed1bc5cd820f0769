// What the motion search minimises: estimates of the residual's bits and of the vectors' own.
// The templates take a scalar or a SIMD vector.
#pragma once

#include "kernels/motion/vector_rate.h"

namespace nvc {

constexpr int kDistortionBits = 12;

// A Hadamard coefficient of twice the residual costs little until it reaches the inverse of this gain.
NVC_INLINE float coefficient_gain(float step) { return 0.30773F / clamped(step, 0.5F, 4096.0F); }

// Each operation is rounded exactly, so this is the same on every device.
template <class Floats>
NVC_INLINE Floats column_energy(Floats a, Floats b, Floats c, Floats d, float gain) {
  a *= gain;
  b *= gain;
  c *= gain;
  d *= gain;
  return ((a * a + 1.0F) * (b * b + 1.0F)) * ((c * c + 1.0F) * (d * d + 1.0F));
}

// The binary logarithm of the energy with these bits, in 4096ths: a parabola through each octave.
template <class Ints>
NVC_INLINE Ints energy_distortion(Ints energy_bits) {
  constexpr int kOne = 1 << kDistortionBits;
  const Ints linear = (energy_bits - kFloatOneBits) >> (kFloatMantissaBits - kDistortionBits);
  const Ints fraction = linear & (kOne - 1);
  return linear + ((fraction * (kOne - fraction) * 3) >> (kDistortionBits + 3));
}

// One butterfly network serves rows and columns.
template <class T>
NVC_INLINE void hadamard(T& a, T& b, T& c, T& d) {
  const T sum_ab = a + b;
  const T sum_cd = c + d;
  const T difference_ab = a - b;
  const T difference_cd = c - d;
  a = sum_ab + sum_cd;
  b = sum_ab - sum_cd;
  c = difference_ab + difference_cd;
  d = difference_ab - difference_cd;
}

// In the units of distortion, of which a bit is worth about 3940.
NVC_INLINE int weighted_rate(int rate, int rate_weight) { return (rate * rate_weight >> 8) * 197 * 5 >> 6; }

}  // namespace nvc
