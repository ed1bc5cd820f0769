// What the motion search minimises: estimates of the residual's bits and of the vectors' own.
// The templates take a scalar or a SIMD vector.
#pragma once

#include "kernels/gemm/arithmetic.h"
#include "kernels/motion/vector_rate.h"

namespace nvc {

constexpr int kDistortionBits = 12;

// The binary logarithm of the energy with these bits, in 4096ths: a parabola through each octave.
template <class Ints>
NVC_INLINE Ints energy_distortion(Ints energy_bits) {
  constexpr int kOne = 1 << kDistortionBits;
  constexpr int kShift = kFloatMantissaBits - kDistortionBits;
  const Ints linear = energy_bits >> kShift;
  const Ints fraction = linear & (kOne - 1);
  return linear + ((fraction * (3 * kOne - 3 * fraction)) >> (kDistortionBits + 3)) -
         (kFloatOneBits >> kShift);
}

// Prices a column of four Hadamard coefficients h as the sum of log2(1 + (h / knee)^2). Each operation is
// rounded exactly, so this is the same on every device.
class ColumnCost {
 public:
  // The coefficients are those of `times` the residual, at most 8.
  NVC_INLINE ColumnCost(float step, float times) {
    // The upper limit keeps a column's product finite.
    const float knee = 1.6248F * times * clamped(step, 0.5F, 2048.0F);
    squared_knee_ = knee * knee;
    of_zeros_ = of<int>(0.0F, 0.0F, 0.0F, 0.0F);
  }

  template <class Ints, class Floats>
  [[nodiscard]] NVC_INLINE Ints of(Floats a, Floats b, Floats c, Floats d) const {
    const auto energy = [&](Floats h) { return Math<Floats>::fma(h, h, Math<Floats>::splat(squared_knee_)); };
    return energy_distortion(reinterpret_bits<Ints>((energy(a) * energy(b)) * (energy(c) * energy(d)))) -
           of_zeros_;
  }

 private:
  float squared_knee_;
  int of_zeros_ = 0;
};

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
