// What the motion search minimises: estimates of the residual's bits and of the vectors' own.
// The templates take a scalar or a SIMD vector.
#pragma once

#include "kernels/motion/field.h"

namespace nvc {

// A positive float's bits rise almost as its logarithm does.
constexpr int kFloatMantissaBits = 23;
constexpr int kFloatOneBits = 127 << kFloatMantissaBits;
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

// Rates count 256ths of a bit.
constexpr int kRateBit = 256;

// About 2.5 + 2 log2 |difference| bits, or 0.9 for none.
NVC_INLINE int component_rate(int difference) {
  const int magnitude_bits = __builtin_bit_cast(int, static_cast<float>(difference)) & 0x7FFFFFFF;
  const int twice_log = (magnitude_bits - kFloatOneBits) >> (kFloatMantissaBits - 9);
  return difference == 0 ? kRateBit * 9 / 10 : kRateBit * 5 / 2 + twice_log;
}

NVC_INLINE int vector_rate(int x, int y) { return component_rate(x) + component_rate(y); }

// A second vector's difference may be coded as it is, or against the mirror image of the first's.
NVC_INLINE int difference_rate(const MotionCell& cell, const MotionCell& predictor) {
  const int past_x = cell.past_x - predictor.past_x;
  const int past_y = cell.past_y - predictor.past_y;
  const int future_x = cell.future_x - predictor.future_x;
  const int future_y = cell.future_y - predictor.future_y;
  if (cell.mode == MotionMode::kPast) return vector_rate(past_x, past_y);
  if (cell.mode == MotionMode::kFuture) return vector_rate(future_x, future_y);
  return vector_rate(past_x, past_y) +
         minimum(vector_rate(future_x, future_y), vector_rate(future_x + past_x, future_y + past_y));
}

// In the units of distortion, of which a bit is worth about 3940.
NVC_INLINE int weighted_rate(int rate, int rate_weight) { return (rate * rate_weight >> 8) * 197 * 5 >> 6; }

}  // namespace nvc
