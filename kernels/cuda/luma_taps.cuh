// The luma filter on dp2a, which multiplies a pair of 16-bit samples by two 8-bit taps.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/motion/filter.h"

namespace nvc::cuda {

constexpr int kHalfTap = 1 << (LumaFilter::kTapBits - 1);

__device__ __forceinline__ unsigned pair_of(int low, int high) { return __byte_perm(low, high, 0x5410); }

// The two middle taps outgrow a signed byte, so these parts of them are multiplied apart, unsigned.
constexpr int kMiddleTap = LumaFilter::kTaps / 2 - 1;
constexpr unsigned kFirstMiddlePart = 129;
constexpr unsigned kSecondMiddlePart = 128;

class PackedTaps {
 public:
  __device__ __forceinline__ explicit PackedTaps(int fraction) {
#pragma unroll
    for (int each = 0; each < 1 << LumaFilter::kFractionBits; ++each) {
      unsigned words[kWords] = {};
#pragma unroll
      for (int i = 0; i < LumaFilter::kTaps; ++i) {
        const unsigned part = i == kMiddleTap       ? kFirstMiddlePart
                              : i == kMiddleTap + 1 ? kSecondMiddlePart
                                                    : 0;
        words[i / 4] |= ((LumaFilter::taps(each)[i] - part) & 0xFF) << i % 4 * 8;
      }
#pragma unroll
      for (int i = 0; i < kWords; ++i) words_[i] = each == 0 || each == fraction ? words[i] : words_[i];
    }
  }

  // `sum` plus the taps times the samples, where pair_at(i) holds samples i and i + 1.
  template <class Pairs>
  [[nodiscard]] __device__ __forceinline__ int apply(const Pairs& pair_at, int sum) const {
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;"
        : "+r"(sum)
        : "r"(pair_at(kMiddleTap)), "r"(kFirstMiddlePart | kSecondMiddlePart << 8));
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      sum = __dp2a_lo(static_cast<int>(pair_at(4 * i)), words_[i], sum);
      sum = __dp2a_hi(static_cast<int>(pair_at(4 * i + 2)), words_[i], sum);
    }
    return sum;
  }

 private:
  static constexpr int kWords = LumaFilter::kTaps / 4;
  int words_[kWords] = {};
};

// The aligned pairs that hold a row's samples for one patch.
constexpr int kRowPairs = (kPatch + LumaFilter::kTaps) / 2;

// The first taps lie `skipped` (0 or 1) samples into the pairs.
__device__ __forceinline__ void filter_row(const unsigned (&pairs)[kRowPairs], int skipped,
                                           const PackedTaps& taps, int (&filtered)[kPatch]) {
#pragma unroll
  for (int x = 0; x < kPatch; ++x) {
    const auto pair_at = [&](int i) {
      return __funnelshift_rc(pairs[(x + i) / 2], pairs[(x + i) / 2 + 1], 16 * ((x + i) % 2 + skipped));
    };
    filtered[x] = taps.apply(pair_at, kHalfTap) >> LumaFilter::kTapBits;
  }
}

__device__ __forceinline__ int filter_column(const int (*rows)[kPatch], int x, const PackedTaps& taps,
                                             int sum) {
  return taps.apply([&](int y) { return pair_of(rows[y][x], rows[y + 1][x]); }, sum);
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
