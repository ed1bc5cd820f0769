// Halving and doubling a picture, in one direction at a time. Doubling is normative; see docs/format.md.
#pragma once

#include "kernels/motion/filter.h"

namespace nvc {

// Each filter makes kPhases samples from every kStride of the source.

// Its samples lie a quarter before and a quarter after each of the source's.
struct Doubling {
  static constexpr int kPhases = 2;
  static constexpr int kStride = 1;
  static constexpr int kTaps = LumaFilter::kTaps;
  static constexpr int kTapBits = LumaFilter::kTapBits;

  static NVC_INLINE constexpr int first_tap(int phase) { return first_tap_of<LumaFilter>(2 * phase - 1); }
  static NVC_INLINE const std::int16_t* taps(int phase) {
    return LumaFilter::taps(fraction_of<LumaFilter>(2 * phase - 1));
  }
};

// Of all filters of its length, it leaves the least squared error after Doubling, in a first-order Markov
// signal.
struct Halving {
  static constexpr int kPhases = 1;
  static constexpr int kStride = 2;
  static constexpr int kTaps = 16;
  static constexpr int kTapBits = 8;

  static NVC_INLINE constexpr int first_tap(int /*phase*/) { return 1 - kTaps / 2; }
  static NVC_INLINE const std::int16_t* taps(int /*phase*/) {
    static constexpr std::int16_t kTable[kTaps] = {4,   -12, 2,   18, -7, -30, 29,  124,
                                                   124, 29,  -30, -7, 18, 2,   -12, 4};
    return kTable;
  }
};

// Where the first tap of a resampled sample lies.
template <class Filter>
NVC_INLINE constexpr int first_source(int position) {
  return position / Filter::kPhases * Filter::kStride + Filter::first_tap(position % Filter::kPhases);
}

// It computes a run of eight samples at a time. The grid's rows are those of Y, then U, then V.
struct ResampleArgs {
  static constexpr int kRun = 8;
  struct Row {
    int plane;
    int y;
  };

  PictureView from;
  PictureView to;
  int extent = 0;  // the luma samples of `from` that are no padding, in the pass's direction
  bool doubles = false;
  bool across = false;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return {to.width / kRun, 2 * to.height}; }
  [[nodiscard]] NVC_INLINE Row row_at(int row) const {
    const int plane = maximum(row / (to.height / 2) - 1, 0);
    return {plane, plane == 0 ? row : row % (to.height / 2)};
  }
  NVC_INLINE void compute(int run, int row) const {
    const auto [plane, y] = row_at(row);
    if (run * kRun >= to.plane_width(plane)) return;
    doubles ? resample<Doubling>(plane, run * kRun, y) : resample<Halving>(plane, run * kRun, y);
  }

 private:
  template <class Filter>
  NVC_INLINE void resample(int plane, int x, int y) const {
    int sums[kRun] = {};
    across ? add_across<Filter>(plane, x, y, sums) : add_down<Filter>(plane, x, y, sums);
    Samples<kRun> samples;
    for (int i = 0; i < kRun; ++i)
      samples.values[i] =
          static_cast<Sample>(clamped(rounding_shift(sums[i], Filter::kTapBits), 0, kSampleMax));
    to.run<kRun>(plane, x, y) = samples;
  }

  template <class Filter>
  NVC_INLINE void add_down(int plane, int x, int y, int (&sums)[kRun]) const {
    const int first = first_source<Filter>(y);
    const std::int16_t* const taps = Filter::taps(y % Filter::kPhases);
    for (int k = 0; k < Filter::kTaps; ++k) {
      const Samples<kRun> samples =
          from.run<kRun>(plane, x, clamped(first + k, 0, plane_extent(extent, plane) - 1));
      for (int i = 0; i < kRun; ++i) sums[i] += taps[k] * samples.values[i];
    }
  }

  template <class Filter>
  NVC_INLINE void add_across(int plane, int x, int y, int (&sums)[kRun]) const {
    constexpr int kSpan = first_source<Filter>(kRun - 1) - first_source<Filter>(0) + Filter::kTaps;
    const int first = first_source<Filter>(x);
    Sample window[kSpan];
    NVC_UNROLL
    for (int i = 0; i < kSpan; ++i)
      window[i] = from.row(plane, y)[clamped(first + i, 0, plane_extent(extent, plane) - 1)];
    NVC_UNROLL
    for (int i = 0; i < kRun; ++i) {
      NVC_UNROLL
      for (int k = 0; k < Filter::kTaps; ++k)
        sums[i] += Filter::taps(i % Filter::kPhases)[k] *
                   window[first_source<Filter>(i) - first_source<Filter>(0) + k];
    }
  }
};

}  // namespace nvc
