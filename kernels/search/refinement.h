// The motion search's decisions for one block. Back ends differ only in how they measure distortion.
#pragma once

#include "kernels/search/pyramid.h"

namespace nvc {

struct BlockPlace {
  int picture;
  int column;
  int row;
};

NVC_INLINE void inherit_block(const InheritArgs& args, const BlockPlace& block) {
  args.blocks.at(block.picture, block.column, block.row) =
      args.parents.cells != nullptr ? args.parents.at(block.picture, block.column / 2, block.row / 2)
                                    : still_cell(args.batch.settings(block.picture).two_references != 0);
}

// The `nth` column of a row that a pass visits.
NVC_INLINE int checkerboard_column(const RefineArgs& args, int nth, int row) {
  return 2 * nth + ((row + args.parity) & 1);
}

// Of the cell that a sample lies in.
NVC_INLINE int cell_index(const SearchPlanes& planes, int x, int y) {
  return y / kCellSize * (planes.width / kCellSize) + x / kCellSize;
}

// Finishes the transform of a patch's residual, whose rows are done, and prices it.
NVC_INLINE int transformed_rows_distortion(Patch& patch, ColumnCost cost) {
  int sum = 0;
  NVC_UNROLL
  for (int x = 0; x < kPatch; ++x) {
    hadamard(patch.at[0][x], patch.at[1][x], patch.at[2][x], patch.at[3][x]);
    const auto real = [&](int y) { return static_cast<float>(patch.at[y][x]); };
    sum += cost.of<int>(real(0), real(1), real(2), real(3));
  }
  return sum;
}

// Where a cell predicts from. The prediction is the mean of two; a one-sided cell's are the same.
class PredictionWindows {
 public:
  NVC_INLINE PredictionWindows(const SearchPlanes& planes, int picture, const MotionCell& cell, bool l1_side)
      : first_(planes.first_byte(picture)) {
    const bool in_l1 = l1_side ? cell.mode != MotionMode::kL0 : cell.mode == MotionMode::kL1;
    const int x = in_l1 ? cell.l1_x : cell.l0_x;
    const int y = in_l1 ? cell.l1_y : cell.l0_y;
    origin_ = planes.origin_offset(in_l1 ? SearchRole::kL1 : SearchRole::kL0,
                                   4 * fraction_of<LumaFilter>(y) + fraction_of<LumaFilter>(x));
    x_ = x >> LumaFilter::kFractionBits;
    y_ = y >> LumaFilter::kFractionBits;
  }

  [[nodiscard]] NVC_INLINE const std::uint8_t* at(const SearchPlanes& planes, int x, int y) const {
    return first_ + offset(planes, x, y);
  }
  // From the picture's first byte.
  [[nodiscard]] NVC_INLINE std::uint32_t offset(const SearchPlanes& planes, int x, int y) const {
    return origin_ + planes.window(x + x_, y + y_);
  }

 private:
  const std::uint8_t* first_;
  std::uint32_t origin_;
  int x_;
  int y_;
};

// Four directions for the L0 vector, four for L1's, and four for both in opposite senses.
constexpr int kStepKinds = 12;

// kNoKey if the key's mode has no such step, or it leaves the vector range.
NVC_INLINE MotionKey stepped_key(MotionKey key, int kind, int stride) {
  const MotionMode mode = cell_of(key).mode;
  const bool is_one_sided = mode != MotionMode::kBoth;
  if (is_one_sided && kind / 4 != (mode == MotionMode::kL0 ? 0 : 1)) return kNoKey;
  const int length = kind % 2 == 0 ? stride : -stride;
  const int shift = kind % 4 < 2 ? 0 : kKeyComponentBits;
  bool is_inside = true;
  const auto moved = [&](std::uint32_t half, int by) {
    is_inside = is_inside && (half >> shift & ((1U << kKeyComponentBits) - 1)) + by <= 2 * kMaxVector;
    return half + (static_cast<std::uint32_t>(by) << shift);
  };
  const std::uint32_t l0 = moved(static_cast<std::uint32_t>(key), is_one_sided || kind / 4 != 1 ? length : 0);
  const std::uint32_t l1 =
      moved(static_cast<std::uint32_t>(key >> 32U), is_one_sided || kind / 4 != 0 ? -length : 0);
  return is_inside ? MotionKey{l1} << 32U | l0 : kNoKey;
}

// A block tries its candidates in fixed turns, so that all blocks of a GPU's warp take each turn together. A
// `Meter` has `any(condition)` over those blocks, and `distortion(key, wanted)`, which they all call.
class BlockRefinement {
 public:
  NVC_INLINE BlockRefinement(const RefineArgs& args, const BlockPlace& block)
      : args_(args), block_(block), two_references_(args.batch.settings(block.picture).two_references != 0) {
    bool changed = !args.skip_settled;
    bool has_choice = args.first_pass || args.reach > 0;
    NVC_UNROLL
    for (int k = 0; k < kParent; ++k) {
      const std::ptrdiff_t index = known_index(k);
      known_[k] = key_of(args.blocks.cells[index]);
      has_choice = has_choice || known_[k] != known_[kOwn];
      if (args.skip_settled) changed = changed || args.states[index].changed != 0;
    }
    known_[kParent] = has_parent() ? key_of(args.parents.at(block.picture, block.column / 2, block.row / 2))
                                   : known_[kLeft];
    is_open_ = changed && (has_choice || known_[kParent] != known_[kOwn]);
    best_ = beaten_ = known_[kOwn];
    if (!args.first_pass) {
      best_distortion_ = args.states[known_index(kOwn)].distortion;
      best_cost_ = best_distortion_ + rate(best_);
    }
  }

  // Otherwise run() would do nothing.
  [[nodiscard]] NVC_INLINE bool is_open() const { return is_open_; }

  template <class Meter>
  NVC_INLINE void run(Meter meter) {
    const int least_new_rate =
        weighted_rate(4 * kNeighbourRate + (has_parent() ? kSplitRate : 0) + kNewRate + vector_rate(0, 0),
                      args_.rate_weight);
    const int end = end_of_turns();
    int stride = args_.reach;
    for (int turn = args_.first_pass ? kOwn : kLeft; turn < end; ++turn) {
      // A small change of the best leaves most of its distortion.
      const int likely_distortion = turn >= kModes ? (best_distortion_ >> 4) * args_.lasting_sixteenths : 0;
      const bool hopeful = is_open_ && (turn < kDerived || likely_distortion + least_new_rate < best_cost_);
      if (!Meter::any(hopeful)) return;
      const MotionKey key = offer(turn, stride);
      const bool offered = key != kNoKey && hopeful;
      if (Meter::any(offered)) {
        const int distortion = meter.distortion(key, offered);
        if (offered && distortion + (turn < kDerived ? 0 : least_new_rate) < best_cost_)
          judge(key, distortion);
      }
      if (turn + 1 == end && stride > 1) {
        stride /= 2;
        turn -= kStepKinds;
      }
    }
  }

  NVC_INLINE void store() const {
    const std::ptrdiff_t index = known_index(kOwn);
    args_.blocks.cells[index] = cell_of(best_);
    args_.states[index] = {.distortion = best_distortion_, .changed = best_ != known_[kOwn] ? 1 : 0};
  }

 private:
  // The turns: cells that are known, the derived fields as they are, the hint from each origin, the proposal
  // and then the best in each mode, and twelve steps a stride.
  static constexpr int kOwn = 0;
  static constexpr int kLeft = 1;
  static constexpr int kAbove = 2;
  static constexpr int kRight = 3;
  static constexpr int kBelow = 4;
  static constexpr int kParent = 5;
  static constexpr int kDerived = 6;
  static constexpr int kHints = kDerived + kMotionOrigins - 1;
  static constexpr int kProposals = kHints + kMotionOrigins;
  static constexpr int kModes = kProposals + kMotionModes;
  static constexpr int kSteps = kModes + kMotionModes;

  // For each neighbour that differs, for leaving the parent, and for a vector that no neighbour has.
  static constexpr int kNeighbourRate = 400;
  static constexpr int kSplitRate = 850;
  static constexpr int kNewRate = 750;

  // At an edge, the neighbour opposite stands in for the missing one.
  static NVC_INLINE int reflected(int position, int size) {
    return clamped(position < 0 ? 1 : minimum(position, 2 * size - 2 - position), 0, size - 1);
  }

  [[nodiscard]] NVC_INLINE int end_of_turns() const {
    return args_.reach > 0 ? kSteps + kStepKinds : args_.first_pass ? kProposals : kDerived;
  }

  [[nodiscard]] NVC_INLINE bool has_parent() const { return args_.parents.cells != nullptr; }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t known_index(int k) const {
    const int column = block_.column + (k == kRight ? 1 : 0) - (k == kLeft ? 1 : 0);
    const int row = block_.row + (k == kBelow ? 1 : 0) - (k == kAbove ? 1 : 0);
    return args_.blocks.index(block_.picture, reflected(column, args_.blocks.columns),
                              reflected(row, args_.blocks.rows));
  }

  [[nodiscard]] NVC_INLINE int rate(MotionKey key) const {
    int different = 0;
    for (int k = kLeft; k <= kBelow; ++k) different += key != known_[k] ? 1 : 0;
    int rate = different * kNeighbourRate;
    if (!has_parent() || key != known_[kParent]) {
      if (has_parent()) rate += kSplitRate;
      if (different == 4) {
        const MotionCell cell = cell_of(key);
        rate += kNewRate + minimum(difference_rate(cell, cell_of(known_[kLeft])),
                                   difference_rate(cell, cell_of(known_[kAbove])));
      }
    }
    return weighted_rate(rate, args_.rate_weight);
  }

  // This turn's candidate. kNoKey if there is none, or one that was judged before.
  [[nodiscard]] NVC_INLINE MotionKey offer(int turn, int stride) const {
    MotionKey key = 0;
    if (turn < kDerived) {
      // An index would move the keys out of a GPU's registers.
      for (int k = kOwn; k <= kParent; ++k) key |= known_[k] & (k == turn ? kNoKey : 0);
      bool repeated = false;
      for (int k = kOwn; k < kParent; ++k) repeated = repeated || (k < turn && key == known_[k]);
      return repeated ? kNoKey : key;
    }
    if (turn >= kSteps) {
      key = stepped_key(best_, turn - kSteps, stride);
    } else {
      MotionCell cell = cell_of(best_);
      const bool exists = turn < kProposals ? suggest(turn, cell) : change_mode(turn, cell);
      key = exists && within_vector_range(cell) ? key_of(cell) : kNoKey;
    }
    bool repeated = key == best_ || key == beaten_;
    for (const MotionKey known : known_) repeated = repeated || key == known;
    return repeated ? kNoKey : key;
  }

  // Without hints, the best so far stands in.
  NVC_INLINE bool suggest(int turn, MotionCell& cell) const {
    const auto origin = static_cast<MotionOrigin>(turn < kHints ? turn - kDerived + 1 : turn - kHints);
    if (!args_.first_pass || (origin != MotionOrigin::kZero && args_.derived.of(origin) == nullptr))
      return false;
    if (turn < kHints) {
      cell = still_cell(two_references_, origin);
      return true;
    }
    const auto middle = [&](int position, int samples) {
      return minimum(position * args_.block_size + args_.block_size / 2, samples - 1);
    };
    const int at = cell_index(args_.planes, middle(block_.column, args_.planes.width),
                              middle(block_.row, args_.planes.height));
    const MotionCell hint =
        args_.hints != nullptr ? args_.hints[known_index(kOwn)] : args_.derived.resolved(cell, at);
    const MotionCell from = origin == MotionOrigin::kZero ? MotionCell() : args_.derived.of(origin)[at];
    cell = make_cell(hint.mode, hint.l0_x - from.l0_x, hint.l0_y - from.l0_y, hint.l1_x - from.l1_x,
                     hint.l1_y - from.l1_y, origin);
    return true;
  }

  NVC_INLINE void judge(MotionKey key, int distortion) {
    const int cost = distortion + rate(key);
    if (cost >= best_cost_) return;
    beaten_ = best_;
    best_ = key;
    best_distortion_ = distortion;
    best_cost_ = cost;
  }

  NVC_INLINE bool change_mode(int turn, MotionCell& cell) const {
    const auto mode = static_cast<MotionMode>((turn - kProposals) % kMotionModes);
    if (!two_references_ && mode != MotionMode::kL0) return false;
    if (turn >= kModes) {
      cell = in_mode(cell, mode);
      return true;
    }
    if (args_.proposals == nullptr) return false;
    const Proposal l0 = proposal(SearchRole::kL0);
    const Proposal l1 = two_references_ ? proposal(SearchRole::kL1) : l0;
    constexpr int kScale = 2 << LumaFilter::kFractionBits;
    cell = make_cell(mode, kScale * l0.x, kScale * l0.y, kScale * l1.x, kScale * l1.y);
    return true;
  }

  [[nodiscard]] NVC_INLINE Proposal proposal(SearchRole role) const {
    const int size = args_.block_size;
    const PlanePlace centre{block_.picture, role, (block_.column * size + size / 2) / (2 * kProposalBlock),
                            (block_.row * size + size / 2) / (2 * kProposalBlock)};
    return args_.proposals[proposal_index(args_.planes.width / 2, args_.planes.height / 2, centre)];
  }

  const RefineArgs& args_;
  BlockPlace block_;
  bool two_references_;
  bool is_open_ = false;
  MotionKey known_[kParent + 1] = {};
  MotionKey best_ = 0;
  MotionKey beaten_ = 0;
  int best_distortion_ = 0;
  int best_cost_ = INT32_MAX;
};

}  // namespace nvc
