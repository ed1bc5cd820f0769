// The interpolation filters of kernels/motion/filter.h on strips of 16 samples a row, or a wider Row of luma.
#pragma once

#include "kernels/cpu/simd/strip_row.h"
#include "kernels/motion/filter.h"

namespace nvc::NVC_ISA {

// Strips are at most this high.
template <class Filter>
constexpr int kStripSide = 2 * Filter::kCell;
template <class Filter>
constexpr int kWindowRows = kStripSide<Filter> + Filter::kTaps - 1;
template <class Filter>
constexpr int kStripPlanes = kStripLanes / kStripSide<Filter>;

// The samples under a strip's taps: in the plane itself, or a copy if they pass its edges.
template <class Filter, class Row = StripRow>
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
          copy_[(k * kWindowRows<Filter> + y) * kSpan + x] = row[clamped(left + x, 0, plane.width - 1)];
      }
    }
  }
  StripWindow(const StripWindow&) = delete;
  StripWindow& operator=(const StripWindow&) = delete;

  [[nodiscard]] NVC_INLINE Row load(int x, int y) const {
    const Sample* const at = first_ + y * stride_ + x;
    if constexpr (kStripPlanes<Filter> == 1) {
      return load_vector<Row>(at);
    } else {
      return load_halves(at, at + next_plane_);
    }
  }

  // Strips are walked to the right, in more rows at once than the processor follows by itself.
  NVC_INLINE void prefetch(int y) const {
    for (int k = 0; k < kStripPlanes<Filter>; ++k)
      __builtin_prefetch(first_ + y * stride_ + k * next_plane_ + 64);
  }

 private:
  static constexpr int kSpan = kLanesOf<Row> / kStripPlanes<Filter> + Filter::kTaps - 1;

  Sample copy_[kStripPlanes<Filter> * kWindowRows<Filter> * kSpan];
  const Sample* first_ = copy_;
  std::ptrdiff_t stride_ = kSpan;
  std::ptrdiff_t next_plane_ = kWindowRows<Filter> * kSpan;
};

template <class Filter, class Row>
struct TapPairs {
  using Sums = Vector<std::int32_t, kLanesOf<Row> / 2>;

  NVC_INLINE explicit TapPairs(int fraction) {
    for (int k = 0; k < Filter::kTaps / 2; ++k) {
      pairs[k] = Row(Sums{} + load_vector<std::int32_t>(Filter::taps(fraction) + 2 * k));
    }
  }

  // `samples(tap)` gives the pairs of samples under that tap and the next.
  template <class Samples>
  [[nodiscard]] NVC_INLINE Sums apply(const Samples& samples) const {
    Sums sums{};
    for (int k = 0; k < Filter::kTaps / 2; ++k) sums += pair_products(samples(2 * k), pairs[k]);
    return rounding_shift(sums, Filter::kTapBits);
  }

  Row pairs[Filter::kTaps / 2];
};

// A strip after the first pass.
template <class Filter, class Row = StripRow>
class FilteredStrip {
 public:
  // Without `all_rows`, only a fraction of zero can follow.
  NVC_INLINE FilteredStrip(const StripWindow<Filter, Row>& window, int rows, int fraction, bool all_rows)
      : rows_(rows) {
    const TapPairs<Filter, Row> taps(fraction);
    const int end = rows + (all_rows ? Filter::kTaps - 1 : kCentre);
    for (int y = all_rows ? 0 : kCentre; y < end; ++y) {
      window.prefetch(y);
      across_[y] = fraction == 0
                       ? window.load(kCentre, y)
                       : merge_even_and_odd(taps.apply([&](int tap) { return window.load(tap, y); }),
                                            taps.apply([&](int tap) { return window.load(tap + 1, y); }));
    }
    for (int y = 0; all_rows && y + 1 < end; ++y) {
      low_[y] = interleave_low(across_[y], across_[y + 1]);
      high_[y] = interleave_high(across_[y], across_[y + 1]);
    }
  }

  // Calls take(y, row) with each finished row.
  template <class Take>
  NVC_INLINE void filter_down(int fraction, const Take& take) const {
    const TapPairs<Filter, Row> taps(fraction);
    for (int y = 0; y < rows_; ++y) {
      Row row = across_[y + kCentre];
      if (fraction != 0) {
        row = pack_sums(taps.apply([&](int tap) { return low_[y + tap]; }),
                        taps.apply([&](int tap) { return high_[y + tap]; }));
      }
      take(y, limit_samples(row));
    }
  }

 private:
  static constexpr int kCentre = Filter::kTaps / 2 - 1;

  Row across_[kWindowRows<Filter>];
  // Each row interleaved with the next.
  Row low_[kWindowRows<Filter>];
  Row high_[kWindowRows<Filter>];
  int rows_;
};

}  // namespace nvc::NVC_ISA
