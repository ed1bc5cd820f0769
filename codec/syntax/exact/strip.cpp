#include "codec/syntax/exact/strip.h"

namespace nvc {
namespace {

constexpr int kGuideTaps = 6;
// Lanczos' window of three lobes, in 64ths, for each eighth of a sample. The first tap is at -2.
constexpr int kGuideFilters[kFine][kGuideTaps] = {
    {0, 0, 64, 0, 0, 0},    {1, -5, 62, 8, -2, 0},  {2, -9, 57, 17, -4, 1}, {2, -9, 49, 28, -7, 1},
    {2, -9, 39, 39, -9, 2}, {1, -7, 28, 49, -9, 2}, {1, -4, 17, 57, -9, 2}, {0, -2, 8, 62, -5, 1}};

}  // namespace

void Guide::fetch(const HostPlane& plane, int left, int top) {
  exists_ = true;
  const int x = (left >> kFineBits) - 1;
  const int y = (top >> kFineBits) - 1;
  const int rows = (kCellSize >> plane.shift_y) + 2;
  if (((left | top) & (kFine - 1)) == 0) {
    for (int row = 0; row < rows; ++row) plane.read(x, y + row, kStride, &fine_[row_offset(row, kStride)]);
    for (int at = 0; at < rows * kStride; ++at) fine_[at] *= kFine;
    return;
  }
  constexpr int kSpan = kStride + kGuideTaps - 1;
  const auto& across = kGuideFilters[left & (kFine - 1)];
  const auto& down = kGuideFilters[top & (kFine - 1)];
  int samples[kSpan];
  int filtered[kSpan * kStride];
  for (int row = 0; row < rows + kGuideTaps - 1; ++row) {
    plane.read(x - 2, y - 2 + row, kSpan, samples);
    for (int column = 0; column < kStride; ++column) {
      int sum = 0;
      for (int tap = 0; tap < kGuideTaps; ++tap) sum += across[tap] * samples[column + tap];
      filtered[row * kStride + column] = sum;
    }
  }
  constexpr int kShift = 12 - kFineBits;
  for (int at = 0; at < rows * kStride; ++at) {
    int sum = 1 << (kShift - 1);
    for (int tap = 0; tap < kGuideTaps; ++tap) sum += down[tap] * filtered[at + tap * kStride];
    fine_[at] = clamped(sum >> kShift, 0, plane.max_value() * kFine);
  }
}

}  // namespace nvc
