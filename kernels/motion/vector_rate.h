// Estimates of what motion vectors cost to code.
#pragma once

#include "kernels/motion/field.h"

namespace nvc {

// A positive float's bits rise almost as its logarithm does.
constexpr int kFloatMantissaBits = 23;
constexpr int kFloatOneBits = 127 << kFloatMantissaBits;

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
NVC_INLINE int difference_rate(const MotionCell& cell, const MotionCell& neighbour) {
  const MotionCell predictor = neighbour.origin == cell.origin ? neighbour : MotionCell{};
  const int l0_x = cell.l0_x - predictor.l0_x;
  const int l0_y = cell.l0_y - predictor.l0_y;
  const int l1_x = cell.l1_x - predictor.l1_x;
  const int l1_y = cell.l1_y - predictor.l1_y;
  if (cell.mode == MotionMode::kL0) return vector_rate(l0_x, l0_y);
  if (cell.mode == MotionMode::kL1) return vector_rate(l1_x, l1_y);
  return vector_rate(l0_x, l0_y) + minimum(vector_rate(l1_x, l1_y), vector_rate(l1_x + l0_x, l1_y + l0_y));
}

}  // namespace nvc
