// The lookahead's kernels and the costs of skip blocks, with a cell in each lane.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/runtime/parallel.h"
#include "kernels/search/lookahead.h"
#include "kernels/search/skip_costs.h"

namespace nvc::NVC_ISA {
namespace {

struct CellLanes {
  static constexpr int kLanes = kFloatLanes;
  using Int = Ints;
  using Real = Floats;

  static NVC_INLINE Real real(Int values) { return to_floats(values); }
  static NVC_INLINE Int truncated(Real values) { return __builtin_convertvector(values, Int); }
  template <class T>
  static NVC_INLINE auto in_lane(const T& values, int lane) {
    return values[lane];
  }
  template <class T, class OfLane>
  static NVC_INLINE T gather(const OfLane& of_lane) {
    T values{};
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = of_lane(lane);
    return values;
  }

  template <int kCount>
  static NVC_INLINE void load(const PictureView& picture, int plane, int x, int y, Int (&values)[kCount]) {
    for (int i = 0; i < kCount; i += kPatch) {
      const int in_cell = (x + i) % cell_side(plane);
      const Sample* const first = picture.row(plane, y) + x + i - in_cell;
      const auto vector = [&](int index) { return load_vector<Ints>(first + row_offset(index, 2 * kLanes)); };
      const auto patches = [&](int half) {
        if (plane != 0) return vector(half);
        return in_cell == 0 ? shuffle<kLanes, every_other_pair<0>>(vector(2 * half), vector(2 * half + 1))
                            : shuffle<kLanes, every_other_pair<2>>(vector(2 * half), vector(2 * half + 1));
      };
      const Ints left = shuffle<kLanes, every_other<0>>(patches(0), patches(1));
      const Ints right = shuffle<kLanes, every_other<1>>(patches(0), patches(1));
      values[i] = left & 0xFFFF;
      values[i + 1] = left >> 16;
      values[i + 2] = right & 0xFFFF;
      values[i + 3] = right >> 16;
    }
  }

  template <int kCount>
  static NVC_INLINE void store(const PictureView& picture, int plane, int x, int y,
                               const Int (&values)[kCount]) {
    const auto pair = [&](int i) {
      return clamped(values[i], Ints{}, Ints{} + kSampleMax) |
             clamped(values[i + 1], Ints{}, Ints{} + kSampleMax) << 16;
    };
    const int side = cell_side(plane);
    for (int i = 0; i < kCount; i += kPatch) {
      Sample* const first = picture.row(plane, y) + x + i;
      store_runs<kPatch>(first, side, Words(shuffle<kLanes, in_turn<kLanes, 0>>(pair(i), pair(i + 2))));
      store_runs<kPatch>(first + row_offset(kLanes / 2, side), side,
                         Words(shuffle<kLanes, in_turn<kLanes, kLanes / 2>>(pair(i), pair(i + 2))));
    }
  }

 private:
  template <int kFirst>
  static constexpr int every_other_pair(int lane) {
    return kFirst + lane / 2 * 4 + lane % 2;
  }
};

template <class Args>
void compute_in_lanes(Queue& queue, const Args& shared_args) {
  parallel_for(queue, shared_args.grid().height, [&](int y) {
    const Args args = shared_args;  // a copy that the stores cannot alias
    int x = 0;
    for (; x + CellLanes::kLanes <= args.grid().width; x += CellLanes::kLanes)
      args.template compute<CellLanes>(x, y);
    for (; x < args.grid().width; ++x) args.compute(x, y);
  });
}

}  // namespace

void install_analysis(KernelTable& table) {
  table.analysis.measure = compute_in_lanes;
  table.analysis.uncoded_residual = compute_in_lanes;
  table.analysis.correct = compute_in_lanes;
  table.analysis.coded_energy = compute_in_lanes;
  table.analysis.coding_gain = compute_in_lanes;
}

}  // namespace nvc::NVC_ISA
