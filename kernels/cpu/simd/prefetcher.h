// Fetches the memory of the next tile while this one is multiplied.
#pragma once

#include "kernels/gemm/tensor_view.h"

namespace nvc::NVC_ISA {

// It asks for a few lines at each step, because a burst would stall the processor until they arrive.
// The range that was added last comes first.
class Prefetcher {
 public:
  static constexpr int kMaxRanges = 10;

  // Whatever the grid has of `count` positions from (x, y) on, in raster order.
  NVC_INLINE void add(const TensorView& tensor, int x, int y, int count) {
    count = minimum(count, tensor.positions() - (y * tensor.width + x));
    if (tensor.data == nullptr || count <= 0) return;
    const int bytes = element_bytes(tensor.element);
    const int lines = count * tensor.channels * bytes / kLine;
    ranges_[count_++] = {static_cast<const char*>(tensor.data) + tensor.index(x, y) * bytes, lines};
    lines_ += lines;
  }

  NVC_INLINE void spread_over(int steps) { lines_per_step_ = ceil_div(lines_, steps); }

  NVC_INLINE void step() {
    for (int wanted = lines_per_step_; wanted > 0 && count_ > 0;) {
      Range& range = ranges_[count_ - 1];
      const int lines = minimum(wanted, range.lines);
      for (int line = 0; line < lines; ++line) __builtin_prefetch(range.next + row_offset(line, kLine), 0, 2);
      range = {range.next + row_offset(lines, kLine), range.lines - lines};
      wanted -= lines;
      if (range.lines == 0) --count_;
    }
  }

 private:
  static constexpr int kLine = 64;

  struct Range {
    const char* next;
    int lines;
  };

  Range ranges_[kMaxRanges];
  int count_ = 0;
  int lines_ = 0;
  int lines_per_step_ = 0;
};

}  // namespace nvc::NVC_ISA
