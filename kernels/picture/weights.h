// Weighted prediction, for fades. The kernel computes one cell of its grid() at a time.
#pragma once

#include "kernels/picture/view.h"

namespace nvc {

constexpr int kUnitGain = 128;
constexpr int kMaxGain = 16 * kUnitGain;
constexpr int kMaxWeightOffset = 1 << 14;

struct ReferenceWeight {
  int gain = kUnitGain;  // of every sample's distance from grey
  int offset = 0;        // of the luma alone, in 10-bit values
};

NVC_INLINE constexpr bool operator==(const ReferenceWeight& a, const ReferenceWeight& b) {
  return a.gain == b.gain && a.offset == b.offset;
}

// Normative.
struct WeighArgs {
  PictureView from;
  PictureView to;
  ReferenceWeight weight;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(from); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    weigh<kCellSize>(cell_x, cell_y, 0, kSampleGrey + 16 * weight.offset);
    for (int plane = 1; plane < kPlanes; ++plane) weigh<kChromaCellSize>(cell_x, cell_y, plane, kSampleGrey);
  }

 private:
  template <int kSide>
  NVC_INLINE void weigh(int cell_x, int cell_y, int plane, int middle) const {
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y) {
      Samples<kSide> run = from.run<kSide>(plane, kSide * cell_x, y);
      for (Sample& sample : run.values)
        sample = static_cast<Sample>(
            clamped(middle + (((sample - kSampleGrey) * weight.gain + 64) >> 7), 0, kSampleMax));
      to.run<kSide>(plane, kSide * cell_x, y) = run;
    }
  }
};

}  // namespace nvc
