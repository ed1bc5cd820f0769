// The luma filter on dp2a, which multiplies a pair of 16-bit samples by two 8-bit taps.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/motion_filter.h"

namespace nvc::cuda {

constexpr int kHalfTap = 1 << (LumaFilter::kTapBits - 1);

__device__ __forceinline__ unsigned pair_of(int low, int high) { return __byte_perm(low, high, 0x5410); }

// A byte for each tap.
__device__ __forceinline__ uint2 packed_taps(int fraction) {
  uint2 found{};
#pragma unroll
  for (int each = 0; each < 1 << LumaFilter::kFractionBits; ++each) {
    unsigned words[2] = {};
#pragma unroll
    for (int i = 0; i < LumaFilter::kTaps; ++i)
      words[i / 4] |= (LumaFilter::taps(each)[i] & 0xFFU) << i % 4 * 8;
    if (each == fraction) found = {words[0], words[1]};
  }
  return found;
}

__device__ __forceinline__ int add_four_products(unsigned first_pair, unsigned second_pair, unsigned taps,
                                                 int sum) {
  return __dp2a_hi(static_cast<int>(second_pair), static_cast<int>(taps),
                   __dp2a_lo(static_cast<int>(first_pair), static_cast<int>(taps), sum));
}

// Taps that start up to two samples into five pairs.
class DelayedTaps {
 public:
  __device__ __forceinline__ DelayedTaps(uint2 taps, int delay)
      : words_{taps.x << 8 * delay, __funnelshift_l(taps.x, taps.y, 8 * delay),
               __funnelshift_l(taps.y, 0, 8 * delay)} {}

  // The sum includes the half that rounds it.
  [[nodiscard]] __device__ __forceinline__ int apply(const unsigned* pairs) const {
    const int sum = add_four_products(pairs[2], pairs[3], words_[1],
                                      add_four_products(pairs[0], pairs[1], words_[0], kHalfTap));
    return __dp2a_lo(static_cast<int>(pairs[4]), static_cast<int>(words_[2]), sum);
  }

 private:
  unsigned words_[3];
};

// `sum` plus the taps times eight rows of a column.
__device__ __forceinline__ int filter_column(const int (*rows)[kPatch], int x, uint2 taps, int sum) {
  const auto pair = [&](int y) { return pair_of(rows[y][x], rows[y + 1][x]); };
  return add_four_products(pair(4), pair(6), taps.y, add_four_products(pair(0), pair(2), taps.x, sum));
}

// The two samples from an even x, in a row whose ends repeat for ever.
class ClampedPair {
 public:
  ClampedPair() = default;
  __device__ __forceinline__ ClampedPair(int x, int width)
      : index_(clamped(x, 0, width - 2) / 2),
        selector_(x < 0       ? 0x1010
                  : x < width ? 0x3210
                              : 0x3232) {}

  [[nodiscard]] __device__ __forceinline__ unsigned load(const unsigned* row) const {
    return __byte_perm(__ldg(row + index_), 0, selector_);
  }

 private:
  unsigned index_;
  unsigned selector_;
};

}  // namespace nvc::cuda
