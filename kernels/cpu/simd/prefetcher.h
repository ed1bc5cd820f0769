// Fetches the memory of the next tile while this one is multiplied.
#pragma once

#include "kernels/gemm/tensor_view.h"

namespace nvc::NVC_ISA {

// A product's inner loop asks for a little at each of its steps, because a burst would stall the processor
// until the lines arrive.
struct Trickle {
  const char* next = "";  // a null pointer would cost a walk of the page tables
  std::ptrdiff_t bytes_per_step = 0;

  NVC_INLINE void step() {
    __builtin_prefetch(next, 0, 2);
    next += bytes_per_step;
  }
};

// The range that was added last comes first.
class Prefetcher {
 public:
  static constexpr int kMaxRanges = 10;

  // Whatever the grid has of `count` positions from (x, y) on, in raster order.
  NVC_INLINE void add(const TensorView& tensor, int x, int y, int count) {
    count = minimum(count, tensor.positions() - (y * tensor.width + x));
    if (tensor.data == nullptr || count <= 0) return;
    const int bytes = element_bytes(tensor.element);
    ranges_[count_++] = {static_cast<const char*>(tensor.data) + tensor.index(x, y) * bytes,
                         count * tensor.channels * bytes};
    bytes_ += count * tensor.channels * bytes;
  }

  NVC_INLINE void spread_over(int steps) { bytes_per_step_ = ceil_div(bytes_, steps); }

  // For the next `steps` steps. It may run on past a range's end, where a later tile lies.
  NVC_INLINE Trickle take(int steps) {
    if (count_ == 0) return {};
    Range& range = ranges_[count_ - 1];
    const Trickle trickle{range.next, bytes_per_step_};
    range = {range.next + row_offset(steps, bytes_per_step_), range.bytes - steps * bytes_per_step_};
    if (2 * range.bytes < steps * bytes_per_step_) --count_;
    return trickle;
  }

 private:
  struct Range {
    const char* next;
    int bytes;
  };

  Range ranges_[kMaxRanges];
  int count_ = 0;
  int bytes_ = 0;
  int bytes_per_step_ = 0;
};

}  // namespace nvc::NVC_ISA
