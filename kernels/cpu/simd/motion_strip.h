// The interpolation filters of kernels/motion/filter.h on strips of 16 samples a row.
#pragma once

#include <immintrin.h>

#include "kernels/motion/filter.h"

namespace nvc::NVC_ISA {

// Sixteen samples of luma, or eight of U and then the same eight of V.
using StripRow = std::int16_t __attribute__((vector_size(32)));
// Sums for half of them.
using StripSums = std::int32_t __attribute__((vector_size(32)));

constexpr int kStripLanes = 16;

// Strips are as high as they are wide, or less.
template <class Filter>
constexpr int kStripSide = 2 * Filter::kCell;
template <class Filter>
constexpr int kStripPlanes = kStripLanes / kStripSide<Filter>;

NVC_INLINE StripSums pair_products(StripRow a, StripRow b) {
  return StripSums(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}

NVC_INLINE StripRow merge_even_and_odd(StripSums even, StripSums odd) {
  return StripRow(_mm256_blend_epi16(__m256i(even), _mm256_slli_epi32(__m256i(odd), 16), 0xAA));
}

// The samples under a strip's taps: in the plane itself, or a copy if they pass its edges.
template <class Filter>
class StripWindow {
 public:
  // For chroma, `plane` is U, which V follows.
  NVC_INLINE StripWindow(const SamplePlane& plane, int left, int top, int rows) {
    const int height = rows + Filter::kTaps - 1;
    const std::ptrdiff_t plane_size = row_offset(plane.height, plane.width);
    if (left >= 0 && top >= 0 && left + kSpan <= plane.width && top + height <= plane.height) {
      first_ = plane.clamped_row(top) + left;
      stride_ = plane.width;
      next_plane_ = plane_size;
      return;
    }
    for (int k = 0; k < kStripPlanes<Filter>; ++k) {
      for (int y = 0; y < height; ++y) {
        const Sample* const row = plane.clamped_row(top + y) + k * plane_size;
        for (int x = 0; x < kSpan; ++x)
          copy_[(k * kSpan + y) * kSpan + x] = row[clamped(left + x, 0, plane.width - 1)];
      }
    }
  }
  StripWindow(const StripWindow&) = delete;
  StripWindow& operator=(const StripWindow&) = delete;

  [[nodiscard]] NVC_INLINE StripRow load(int x, int y) const {
    const Sample* const at = first_ + y * stride_ + x;
    if constexpr (kStripPlanes<Filter> == 1) {
      return StripRow(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(at)));
    } else {
      return StripRow(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(at + next_plane_),
                                          reinterpret_cast<const __m128i*>(at)));
    }
  }

  // Strips are walked to the right, in more rows at once than the processor follows by itself.
  NVC_INLINE void prefetch(int y) const {
    for (int k = 0; k < kStripPlanes<Filter>; ++k)
      __builtin_prefetch(first_ + y * stride_ + k * next_plane_ + 64);
  }

 private:
  static constexpr int kSpan = kStripSide<Filter> + Filter::kTaps - 1;

  Sample copy_[kStripPlanes<Filter> * kSpan * kSpan];
  const Sample* first_ = copy_;
  std::ptrdiff_t stride_ = kSpan;
  std::ptrdiff_t next_plane_ = kSpan * kSpan;
};

template <class Filter>
struct TapPairs {
  NVC_INLINE explicit TapPairs(int fraction) {
    for (int k = 0; k < Filter::kTaps / 2; ++k) {
      pairs[k] = StripRow(_mm256_broadcastd_epi32(_mm_loadu_si32(Filter::taps(fraction) + 2 * k)));
    }
  }

  // `samples(tap)` gives the pairs of samples under that tap and the next.
  template <class Samples>
  [[nodiscard]] NVC_INLINE StripSums apply(const Samples& samples) const {
    StripSums sums{};
    for (int k = 0; k < Filter::kTaps / 2; ++k) sums += pair_products(samples(2 * k), pairs[k]);
    return rounding_shift(sums, Filter::kTapBits);
  }

  StripRow pairs[Filter::kTaps / 2];
};

// A strip after the first pass.
template <class Filter>
class FilteredStrip {
 public:
  // Without `all_rows`, only a fraction of zero can follow.
  NVC_INLINE FilteredStrip(const StripWindow<Filter>& window, int rows, int fraction, bool all_rows)
      : rows_(rows) {
    const TapPairs<Filter> taps(fraction);
    const int end = rows + (all_rows ? Filter::kTaps - 1 : kCentre);
    for (int y = all_rows ? 0 : kCentre; y < end; ++y) {
      window.prefetch(y);
      across_[y] = fraction == 0
                       ? window.load(kCentre, y)
                       : merge_even_and_odd(taps.apply([&](int tap) { return window.load(tap, y); }),
                                            taps.apply([&](int tap) { return window.load(tap + 1, y); }));
    }
    for (int y = 0; all_rows && y + 1 < end; ++y) {
      low_[y] = StripRow(_mm256_unpacklo_epi16(__m256i(across_[y]), __m256i(across_[y + 1])));
      high_[y] = StripRow(_mm256_unpackhi_epi16(__m256i(across_[y]), __m256i(across_[y + 1])));
    }
  }

  // Calls take(y, row) with each finished row.
  template <class Take>
  NVC_INLINE void filter_down(int fraction, const Take& take) const {
    const TapPairs<Filter> taps(fraction);
    for (int y = 0; y < rows_; ++y) {
      StripRow row = across_[y + kCentre];
      if (fraction != 0) {
        row = StripRow(_mm256_packs_epi32(__m256i(taps.apply([&](int tap) { return low_[y + tap]; })),
                                          __m256i(taps.apply([&](int tap) { return high_[y + tap]; }))));
      }
      take(y, clamped(row, StripRow{}, StripRow{} + kSampleMax));
    }
  }

 private:
  static constexpr int kCentre = Filter::kTaps / 2 - 1;
  static constexpr int kMaxRows = kStripSide<Filter> + Filter::kTaps - 1;

  StripRow across_[kMaxRows];
  // Each row interleaved with the next.
  StripRow low_[kMaxRows];
  StripRow high_[kMaxRows];
  int rows_;
};

}  // namespace nvc::NVC_ISA
