// Compares two pictures around a cell, each moved by one of its vectors. It is normative; see docs/motion.md.
#pragma once

#include "kernels/motion/filter.h"

namespace nvc {

NVC_INLINE constexpr int magnitude(int value) { return maximum(value, -value); }

// Halves go towards zero, so that opposite vectors stay opposite. The divisor is even.
template <class T>
NVC_INLINE constexpr T nearest_quotient(T value, T divisor) {
  return (value + (value < 0 ? 1 - divisor / 2 : divisor / 2 - 1)) / divisor;
}

NVC_INLINE int clamped_index(const CellGrid& grid, int x, int y) {
  return clamped(y, 0, grid.height - 1) * grid.width + clamped(x, 0, grid.width - 1);
}

// Bit 0 for the L0 vector and bit 1 for L1's, if it takes the cell over a pixel outside the picture.
NVC_INLINE unsigned leaves_picture(const CellGrid& grid, int x, int y, const MotionCell& cell) {
  const auto leaves = [](int position, int vector, int cells) {
    const int start = position * kCellSpan + vector;
    return start < -4 || start > (cells - 1) * kCellSpan + 4;
  };
  return (leaves(x, cell.l0_x, grid.width) || leaves(y, cell.l0_y, grid.height) ? 1U : 0U) |
         (leaves(x, cell.l1_x, grid.width) || leaves(y, cell.l1_y, grid.height) ? 2U : 0U);
}

// The normal equations of Lucas-Kanade optical flow: products of the two slopes and the difference.
template <class T>
struct FlowTerms {
  T xx, xy, yy, x, y;
};

struct FlowSums {
  FlowTerms<int> terms;
  int squared_difference;
};

// The worse a cell matches, the less its terms count. They then stay within 4096, in 256ths. Its pictures
// agree best if the vectors move in opposite senses, by s quarter pels each: (xx xy; xy yy) s = -(x; y).
NVC_INLINE FlowTerms<std::int16_t> normalised(const FlowSums& sums) {
  const FlowTerms<int>& terms = sums.terms;
  const std::int64_t weight = (1U << 31U) / (sums.squared_difference + ((terms.xx + terms.yy) >> 10) + 3072);
  const auto times = [&](int term, int bits) {
    return static_cast<std::int16_t>(term * weight >> (31 - bits));
  };
  return {times(terms.xx, 2), times(terms.xy, 2), times(terms.yy, 2), times(terms.x, 5), times(terms.y, 5)};
}

struct alignas(8) MatchedCell {
  MotionCell motion;
  FlowTerms<std::int16_t> flow{};
  std::int16_t padding = 0;
};

// A window holds a cell's luma and a rim of one sample.
constexpr int kWindowSide = kCellSize + 2;
// Its samples have 10 bits, and so leave room for the weights of bilinear interpolation.
constexpr int kWindowShift = kSampleBits - 10;

NVC_INLINE constexpr int window_start(int position, int vector) {
  return position * kCellSize - 1 + (vector >> LumaFilter::kFractionBits);
}

template <class Samples, class Weight>
NVC_INLINE Samples between(Samples first, Samples second, Weight quarters) {
  return first * static_cast<Weight>(4 - quarters) + second * quarters;
}

// A back end may bring a faster way to the same results.
class PlainWindows {
 public:
  NVC_INLINE PlainWindows(const PictureView& first, const PictureView& second, int x, int y,
                          const MotionCell& cell) {
    load(plane_of(first, 0, 0), x, y, cell.l0_x, cell.l0_y, first_);
    load(plane_of(second, 0, 0), x, y, cell.l1_x, cell.l1_y, second_);
  }

  [[nodiscard]] NVC_INLINE int absolute_difference() const {
    int sum = 0;
    for (int i = 0; i < kSamples; ++i) sum += magnitude(first_[i] - second_[i]);
    return sum;
  }

  // Over the cell itself.
  [[nodiscard]] NVC_INLINE FlowSums flow_sums() const {
    FlowSums sums{};
    const auto both = [&](int i) { return first_[i] + second_[i]; };
    for (int y = 1; y <= kCellSize; ++y) {
      for (int i = y * kWindowSide + 1; i <= y * kWindowSide + kCellSize; ++i) {
        const int across = both(i + 1) - both(i - 1);
        const int down = both(i + kWindowSide) - both(i - kWindowSide);
        const int difference = first_[i] - second_[i];
        sums.terms.xx += across * across;
        sums.terms.xy += across * down;
        sums.terms.yy += down * down;
        sums.terms.x += across * difference;
        sums.terms.y += down * difference;
        sums.squared_difference += difference * difference;
      }
    }
    return sums;
  }

 private:
  static constexpr int kSamples = kWindowSide * kWindowSide;

  static NVC_INLINE void load(const SamplePlane& plane, int cell_x, int cell_y, int vector_x, int vector_y,
                              std::int16_t* window) {
    int above[kWindowSide] = {};
    for (int y = 0; y <= kWindowSide; ++y) {
      const Sample* const row = plane.clamped_row(window_start(cell_y, vector_y) + y);
      int samples[kWindowSide + 1];
      NVC_UNROLL
      for (int x = 0; x <= kWindowSide; ++x)
        samples[x] = row[clamped(window_start(cell_x, vector_x) + x, 0, plane.width - 1)] >> kWindowShift;
      NVC_UNROLL
      for (int x = 0; x < kWindowSide; ++x) {
        const int across = between(samples[x], samples[x + 1], fraction_of<LumaFilter>(vector_x));
        if (y > 0) {
          window[(y - 1) * kWindowSide + x] =
              static_cast<std::int16_t>(between(above[x], across, fraction_of<LumaFilter>(vector_y)) >> 4);
        }
        above[x] = across;
      }
    }
  }

  std::int16_t first_[kSamples];
  std::int16_t second_[kSamples];
};

}  // namespace nvc
