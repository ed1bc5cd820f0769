// The windows of kernels/motion/bilateral.h, a row to a vector.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/strip_row.h"
#include "kernels/runtime/parallel.h"
#include "kernels/search/global_flow.h"

namespace nvc::NVC_ISA {
namespace {

class RowWindows {
 public:
  NVC_INLINE RowWindows(const PictureView& first, const PictureView& second, int x, int y,
                        const MotionCell& cell) {
    load(plane_of(first, 0, 0), x, y, cell.l0_x, cell.l0_y, first_);
    load(plane_of(second, 0, 0), x, y, cell.l1_x, cell.l1_y, second_);
  }

  [[nodiscard]] NVC_INLINE int absolute_difference() const {
    StripRow sums{};
    for (int y = 0; y < kWindowSide; ++y) sums += absolute_differences(first_[y], second_[y]);
    return total(pair_products(sums, StripRow{1, 1, 1, 1, 1, 1, 1, 1, 1, 1}));
  }

  [[nodiscard]] NVC_INLINE FlowSums flow_sums() const {
    StripRow both[kWindowSide];
    StripRow differences[kWindowSide];
    for (int y = 0; y < kWindowSide; ++y) {
      both[y] = first_[y] + second_[y];
      differences[y] = first_[y] - second_[y];
    }
    FlowTerms<StripSums> sums{};
    StripSums squares{};
    for (int y = 1; y <= kCellSize; y += 2) {
      const StripRow across = two_rows(both + y, 2) - two_rows(both + y, 0);
      const StripRow down = two_rows(both + y + 1, 1) - two_rows(both + y - 1, 1);
      const StripRow difference = two_rows(differences + y, 1);
      sums.xx += pair_products(across, across);
      sums.xy += pair_products(across, down);
      sums.yy += pair_products(down, down);
      sums.x += pair_products(across, difference);
      sums.y += pair_products(down, difference);
      squares += pair_products(difference, difference);
    }
    return {{total(sums.xx), total(sums.xy), total(sums.yy), total(sums.x), total(sums.y)}, total(squares)};
  }

 private:
  static NVC_INLINE int total(StripSums sums) {
    return fold_lanes(sums, [](auto a, auto b) { return a + b; });
  }

  // Eight samples of each, from `x` on.
  static NVC_INLINE StripRow two_rows(const StripRow* rows, int x) {
    const Sample* const first = reinterpret_cast<const Sample*>(rows) + x;
    return load_halves(first, first + kStripLanes);
  }

  // Only a row's first kWindowSide lanes mean anything.
  static NVC_INLINE void load(const SamplePlane& plane, int cell_x, int cell_y, int vector_x, int vector_y,
                              StripRow* window) {
    const int left = window_start(cell_x, vector_x);
    const int top = window_start(cell_y, vector_y);
    const auto fraction_x = static_cast<Sample>(fraction_of<LumaFilter>(vector_x));
    const auto fraction_y = static_cast<Sample>(fraction_of<LumaFilter>(vector_y));
    // Rows of the copy overlap in the lanes that mean nothing.
    constexpr int kSpan = kWindowSide + 1;
    Sample copy[kSpan * kSpan + kStripLanes];
    const Sample* row = copy;
    int stride = kSpan;
    if (left >= 0 && left + kStripLanes < plane.width && top >= 0 && top + kSpan <= plane.height) {
      row = plane.clamped_row(top) + left;
      stride = plane.width;
    } else {
      for (int y = 0; y < kSpan; ++y) {
        for (int x = 0; x < kSpan; ++x)
          copy[y * kSpan + x] = plane.clamped_row(top + y)[clamped(left + x, 0, plane.width - 1)];
      }
      __builtin_memset(copy + kSpan * kSpan, 0, kStripLanes * sizeof(Sample));
    }
    StripRow above{};
    for (int y = 0; y < kSpan; ++y, row += stride) {
      const auto from = [&](int x) { return load_vector<StripRow>(row + x) >> kWindowShift; };
      const StripRow across = between(from(0), from(1), fraction_x);
      if (y > 0) window[y - 1] = between(above, across, fraction_y) >> 4;
      above = across;
    }
  }

  StripRow first_[kWindowSide];
  StripRow second_[kWindowSide];
};

template <class Args>
void compute_with_windows(Queue& queue, const Args& args) {
  for_each_position(queue, args.grid(), [&](int x, int y) { args.template compute<RowWindows>(x, y); });
}

}  // namespace

void install_motion_matching(KernelTable& table) {
  table.derivation.match = compute_with_windows;
  table.analysis.global_flow = compute_with_windows;
}

}  // namespace nvc::NVC_ISA
