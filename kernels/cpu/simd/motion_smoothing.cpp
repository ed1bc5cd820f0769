// The sums of SmoothArgs, with a cell in each lane.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/motion/derivation.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

constexpr int kBandRows = 8;

// Of the difference of a cell's two vectors, of their sum, and of its flow terms.
enum Component { kApartX, kApartY, kAlongX, kAlongY, kXx, kXy, kYy, kX, kY, kComponents };

// A vector's worth of cells, and one more on each side.
struct CellRow {
  std::int32_t values[kComponents][kFloatLanes + 2];

  NVC_INLINE void load(const MatchedField& field, int left, int y) {
    for (int i = 0; i < kFloatLanes + 2; ++i) {
      const auto& [cell, flow, padding] = field.at(left - 1 + i, y);
      values[kApartX][i] = cell.l0_x - cell.l1_x;
      values[kApartY][i] = cell.l0_y - cell.l1_y;
      values[kAlongX][i] = cell.l0_x + cell.l1_x;
      values[kAlongY][i] = cell.l0_y + cell.l1_y;
      values[kXx][i] = flow.xx;
      values[kXy][i] = flow.xy;
      values[kYy][i] = flow.yy;
      values[kX][i] = flow.x;
      values[kY][i] = flow.y;
    }
  }
};

// `rows` start with the one above.
NVC_INLINE void smooth_cells(const SmoothArgs& args, const CellRow* rows, int left, int y) {
  FlowTerms<Ints> total{};
  Ints weights{};
  Ints sum_x{};
  Ints sum_y{};
  for (int k = 0; k < 9; ++k) {
    const auto other = [&](Component part) { return load_vector<Ints>(rows[k / 3].values[part] + k % 3); };
    const auto change = [&](Component part) {
      return other(part) - load_vector<Ints>(rows[1].values[part] + 1);
    };
    Ints closeness = Ints{} + SmoothArgs::kEdge;
    for (const Component part : {kApartX, kApartY, kAlongX, kAlongY})
      closeness -= maximum(change(part), -change(part));
    const Ints weight = maximum(closeness, Ints{}) * ((k % 3 == 1 ? 3 : 2) * (k / 3 == 1 ? 3 : 2));
    const Ints xx = weight * (other(kXx) + SmoothArgs::kStiffness);
    const Ints xy = weight * other(kXy);
    const Ints yy = weight * (other(kYy) + SmoothArgs::kStiffness);
    total = {total.xx + xx, total.xy + xy, total.yy + yy,
             total.x + xx * change(kApartX) + xy * change(kApartY) - weight * other(kX) * 5 / 2,
             total.y + xy * change(kApartX) + yy * change(kApartY) - weight * other(kY) * 5 / 2};
    weights += weight;
    sum_x += weight * change(kAlongX);
    sum_y += weight * change(kAlongY);
  }
  for (int i = 0; i < minimum(kFloatLanes, args.grid().width - left); ++i) {
    args.solve(left + i, y, args.input.at(left + i, y).motion,
               {total.xx[i], total.xy[i], total.yy[i], total.x[i], total.y[i]}, weights[i], sum_x[i],
               sum_y[i]);
  }
}

void smooth(Queue& queue, const SmoothArgs& shared_args) {
  parallel_for(queue, ceil_div(shared_args.grid().height, kBandRows), [&](int band) {
    const SmoothArgs args = shared_args;  // a copy that the stores cannot alias
    const int top = band * kBandRows;
    const int count = minimum(kBandRows, args.grid().height - top);
    for (int left = 0; left < args.grid().width; left += kFloatLanes) {
      CellRow rows[kBandRows + 2];
      for (int y = 0; y < count + 2; ++y) rows[y].load(args.input, left, top - 1 + y);
      for (int y = 0; y < count; ++y) smooth_cells(args, rows + y, left, top + y);
    }
  });
}

}  // namespace

void install_motion_smoothing(KernelTable& table) { table.derivation.smooth = smooth; }

}  // namespace nvc::NVC_ISA
