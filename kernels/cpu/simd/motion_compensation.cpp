// Compensates squares of 2x2 overlap tiles, which 3x3 cells reach into.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/motion_strip.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

constexpr int kSide = 3;

struct Square {
  int picture;
  int column;
  int row;
};

// The cells of a square that move alike share one prediction.
struct Groups {
  struct MiniGop {
    Displacement moved;
    unsigned cells;  // bit 3 y + x each
  };

  Groups(const CompensateArgs& args, const Square& square, bool l1_side) {
    for (int cell = 0; cell < kSide * kSide; ++cell) {
      const Displacement moved =
          displacement_at(args, square.picture, l1_side, 2 * square.column - 1 + cell % kSide,
                          2 * square.row - 1 + cell / kSide);
      int k = 0;
      while (k < count && groups[k].moved != moved) ++k;
      if (k == count) groups[count++] = {moved, 0};
      groups[k].cells |= 1U << cell;
    }
  }

  bool operator==(const Groups& other) const {
    bool same = count == other.count;
    for (int k = 0; same && k < count; ++k) {
      same = groups[k].moved == other.groups[k].moved && groups[k].cells == other.groups[k].cells;
    }
    return same;
  }

  MiniGop groups[kSide * kSide];
  int count = 0;
};

// For each set of the three cells in a row, its weight in each lane.
template <class Filter>
struct LaneWeights {
  constexpr LaneWeights() {
    for (int cells = 0; cells < 1 << kSide; ++cells) {
      for (int lane = 0; lane < kStripLanes; ++lane) {
        const int tile = lane % kStripSide<Filter> / Filter::kCell;
        at[cells][lane] =
            static_cast<std::int16_t>(overlap_weights<Filter>(cells >> tile, lane % Filter::kCell));
      }
    }
  }

  alignas(StripRow) std::int16_t at[1 << kSide][kStripLanes] = {};
};

template <class Filter>
StripRow lane_weights(unsigned cells) {
  static constexpr LaneWeights<Filter> kWeights;
  return load_vector<StripRow>(kWeights.at[cells % (1 << kSide)]);
}

// One side's prediction of a square: its luma, or both its chroma planes.
template <class Filter>
class SquarePrediction {
 public:
  SquarePrediction(const CompensateArgs& args, const Square& square)
      : args_(args),
        picture_(square.picture),
        left_(square.column * kSize - kCell / 2),
        top_(square.row * kSize - kCell / 2) {}

  void predict(const Groups& groups) {
    if (groups.count == 1) {
      interpolate(groups.groups[0].moved, 0, kSize, [&](int y, StripRow row) { rows_[y] = row; });
      return;
    }
    StripSums even[kSize];
    StripSums odd[kSize];
    for (int y = 0; y < kSize; ++y) even[y] = odd[y] = StripSums{};
    for (int k = 0; k < groups.count; ++k) add_group(groups.groups[k], even, odd);
    for (int y = 0; y < kSize; ++y) {
      rows_[y] = merge_even_and_odd(rounding_shift(even[y], kOverlapBits<Filter>),
                                    rounding_shift(odd[y], kOverlapBits<Filter>));
    }
  }

  void store(const PictureView& pictures) const {
    for (int k = 0; k < kStripPlanes<Filter>; ++k) {
      const SamplePlane out = plane_of(pictures, picture_, kFirstPlane + k);
      const int first = maximum(-left_, 0);
      const int count = minimum(kSize, out.width - left_) - first;
      for (int y = maximum(-top_, 0); y < minimum(kSize, out.height - top_); ++y) {
        Sample* const to = out.samples + row_offset(top_ + y, out.width) + (left_ + first);
        const auto* const from = reinterpret_cast<const Sample*>(&rows_[y]) + k * kSize + first;
        __builtin_prefetch(to + 64, 1);
        if (count == kSize) {
          __builtin_memcpy(to, from, kSize * sizeof(Sample));
        } else {
          __builtin_memcpy(to, from, count * sizeof(Sample));
        }
      }
    }
  }

 private:
  static constexpr int kCell = Filter::kCell;
  static constexpr int kSize = kStripSide<Filter>;
  static constexpr int kFirstPlane = kStripPlanes<Filter> - 1;

  template <class Take>
  void interpolate(const Displacement& moved, int first_row, int rows, const Take& take) const {
    const StripWindow<Filter> window(plane_of(moved.in_l1 ? args_.l1 : args_.l0, picture_, kFirstPlane),
                                     left_ + first_tap_of<Filter>(moved.x),
                                     top_ + first_row + first_tap_of<Filter>(moved.y), rows);
    const int fraction_y = fraction_of<Filter>(moved.y);
    FilteredStrip<Filter>(window, rows, fraction_of<Filter>(moved.x), fraction_y != 0)
        .filter_down(fraction_y, take);
  }

  void add_group(const Groups::MiniGop& group, StripSums* even, StripSums* odd) const {
    const StripRow across[kSide] = {lane_weights<Filter>(group.cells),
                                    lane_weights<Filter>(group.cells >> kSide),
                                    lane_weights<Filter>(group.cells >> 2 * kSide)};
    // The top row of cells only reaches the upper tiles, and the bottom row the lower ones.
    const int first = group.cells % (1U << 2 * kSide) != 0 ? 0 : kCell;
    const int end = group.cells >> kSide != 0 ? kSize : kCell;
    interpolate(group.moved, first, end - first, [&](int nth, StripRow row) {
      const int y = first + nth;
      const auto down = [&](int corner) {
        return static_cast<std::int16_t>(overlap_weight<Filter>(corner, y % kCell));
      };
      const auto weights = StripSums(across[y / kCell] * down(0) + across[y / kCell + 1] * down(1));
      even[y] += pair_products(row, StripRow(weights & 0xFFFF));
      odd[y] += pair_products(row, StripRow(weights & ~0xFFFF));
    });
  }

  StripRow rows_[kSize];
  const CompensateArgs& args_;
  int picture_;
  int left_;
  int top_;
};

template <class Filter>
void compensate_square(const CompensateArgs& args, const Square& square, const Groups& l0, const Groups& l1) {
  SquarePrediction<Filter> prediction(args, square);
  prediction.predict(l0);
  prediction.store(args.from_l0);
  if (l1 != l0) prediction.predict(l1);
  prediction.store(args.from_l1);
}

void compensate(Queue& queue, const CompensateArgs& args) {
  const int columns = args.l0.width / kStripSide<LumaFilter> + 1;
  const int rows = args.l0.height / kStripSide<LumaFilter> + 1;
  parallel_for(queue, args.count * rows, [&](int task) {
    for (int column = 0; column < columns; ++column) {
      const Square square{task / rows, column, task % rows};
      const Groups l0(args, square, false);
      const Groups l1(args, square, true);
      compensate_square<LumaFilter>(args, square, l0, l1);
      compensate_square<ChromaFilter>(args, square, l0, l1);
    }
  });
}

}  // namespace

void install_motion_compensation(KernelTable& table) { table.motion.compensate = compensate; }

}  // namespace nvc::NVC_ISA
