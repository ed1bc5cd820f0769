// What the analysis kernels compute with. A SIMD back end has the same with a cell in each lane, from the
// given one to the right.
#pragma once

#include "kernels/picture/view.h"

namespace nvc {

struct OneCell {
  static constexpr int kLanes = 1;
  using Int = int;
  using Real = float;

  static NVC_INLINE Real real(Int value) { return static_cast<float>(value); }
  static NVC_INLINE Int truncated(Real value) { return static_cast<int>(value); }
  template <class T>
  static NVC_INLINE T in_lane(T value, int /*lane*/) {
    return value;
  }
  template <class T, class OfLane>
  static NVC_INLINE T gather(const OfLane& of_lane) {
    return of_lane(0);
  }

  template <int kCount>
  static NVC_INLINE void load(const PictureView& picture, int plane, int x, int y, Int (&values)[kCount]) {
    const Samples<kCount> run = picture.run<kCount>(plane, x, y);
    for (int i = 0; i < kCount; ++i) values[i] = run.values[i];
  }
  // Clamps the values to a sample's range.
  template <int kCount>
  static NVC_INLINE void store(const PictureView& picture, int plane, int x, int y,
                               const Int (&values)[kCount]) {
    Samples<kCount> run;
    for (int i = 0; i < kCount; ++i) run.values[i] = static_cast<Sample>(clamped(values[i], 0, kSampleMax));
    picture.run<kCount>(plane, x, y) = run;
  }
};

}  // namespace nvc
