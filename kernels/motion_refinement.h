// The motion search's decisions for one block. Back ends differ only in how they measure distortion.
#pragma once

#include "kernels/motion_pyramid.h"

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

// Finishes the transform of twice a patch's residual, whose rows are done, and prices it.
NVC_INLINE int transformed_rows_distortion(Patch& patch, float gain) {
  int sum = 0;
  NVC_UNROLL
  for (int x = 0; x < kPatch; ++x) {
    hadamard(patch.at[0][x], patch.at[1][x], patch.at[2][x], patch.at[3][x]);
    const auto real = [&](int y) { return static_cast<float>(patch.at[y][x]); };
    sum +=
        energy_distortion(__builtin_bit_cast(int, column_energy(real(0), real(1), real(2), real(3), gain)));
  }
  return sum;
}

// Where a cell predicts from. The prediction is the mean of two; a one-sided cell's are the same.
class PredictionWindows {
 public:
  NVC_INLINE PredictionWindows(const SearchPlanes& planes, int picture, const MotionCell& cell,
                               bool future_side) {
    const bool in_future = future_side ? cell.mode != MotionMode::kPast : cell.mode == MotionMode::kFuture;
    const int x = in_future ? cell.future_x : cell.past_x;
    const int y = in_future ? cell.future_y : cell.past_y;
    origin_ = planes.origin(picture, in_future ? SearchRole::kFuture : SearchRole::kPast,
                            4 * fraction_of<LumaFilter>(y) + fraction_of<LumaFilter>(x));
    x_ = x >> LumaFilter::kFractionBits;
    y_ = y >> LumaFilter::kFractionBits;
  }

  [[nodiscard]] NVC_INLINE const std::uint8_t* at(const SearchPlanes& planes, int x, int y) const {
    return origin_ + planes.window(x + x_, y + y_);
  }

 private:
  const std::uint8_t* origin_;
  int x_;
  int y_;
};

// Four directions for the past vector, four for the future one, and four for both in opposite senses.
constexpr int kStepKinds = 12;

// False if the cell's mode has no such step.
NVC_INLINE bool step_cell(MotionCell& cell, int kind, int stride) {
  const int past = kind / 4 != 1 ? 1 : 0;
  const int future = kind / 4 != 0 ? 1 : 0;
  if ((past != 0 && cell.mode == MotionMode::kFuture) || (future != 0 && cell.mode == MotionMode::kPast))
    return false;
  const int length = kind % 2 == 0 ? stride : -stride;
  const int x = kind % 4 < 2 ? length : 0;
  const int y = length - x;
  cell = make_cell(cell.mode, cell.past_x + past * x, cell.past_y + past * y, cell.future_x - future * x,
                   cell.future_y - future * y);
  return true;
}

// Use as: `while (r.advance()) r.judge(distortion of r.candidate()); r.store();`. It is a state machine so
// that the blocks of a GPU's warp can all measure at the same time.
class BlockRefinement {
 public:
  NVC_INLINE BlockRefinement(const RefineArgs& args, const BlockPlace& block)
      : args_(args),
        block_(block),
        two_references_(args.batch.settings(block.picture).two_references != 0),
        stride_(args.reach) {
    bool unsettled = !args.skip_settled;
    NVC_UNROLL
    for (int k = 0; k < kParent; ++k) {
      const std::ptrdiff_t index = known_index(k);
      known_[k] = key_of(args.blocks.cells[index]);
      if (args.skip_settled) unsettled = unsettled || args.states[index].changed != 0;
    }
    known_[kParent] = has_parent() ? key_of(args.parents.at(block.picture, block.column / 2, block.row / 2))
                                   : known_[kLeft];
    best_ = beaten_ = known_[kOwn];
    if (!args.first_pass) {
      best_distortion_ = args.states[known_index(kOwn)].distortion;
      best_cost_ = best_distortion_ + rate(best_);
      turn_ = unsettled ? kOwn + 1 : kFinished;
    }
  }

  // Moves to the next candidate that could win, if there is one.
  NVC_INLINE bool advance() {
    while (turn_ != kFinished) {
      const bool offered = offer();
      end_turn();
      if (!offered) continue;
      candidate_rate_ = rate(candidate_);
      if (candidate_rate_ < best_cost_) return true;
    }
    return false;
  }

  [[nodiscard]] NVC_INLINE MotionCell candidate() const { return cell_of(candidate_); }

  NVC_INLINE void judge(int distortion) {
    if (distortion + candidate_rate_ >= best_cost_) return;
    beaten_ = best_;
    best_ = candidate_;
    best_distortion_ = distortion;
    best_cost_ = distortion + candidate_rate_;
  }

  NVC_INLINE void store() const {
    const std::ptrdiff_t index = known_index(kOwn);
    args_.blocks.cells[index] = cell_of(best_);
    args_.states[index] = {.distortion = best_distortion_, .changed = best_ != known_[kOwn] ? 1 : 0};
  }

 private:
  // The turns: cells that are known, the proposal and then the best in each mode, and twelve steps a stride.
  static constexpr int kOwn = 0;
  static constexpr int kLeft = 1;
  static constexpr int kAbove = 2;
  static constexpr int kRight = 3;
  static constexpr int kBelow = 4;
  static constexpr int kParent = 5;
  static constexpr int kProposals = 6;
  static constexpr int kModes = kProposals + 3;
  static constexpr int kSteps = kModes + 3;
  static constexpr int kFinished = kSteps + kStepKinds;

  // At an edge, the neighbour opposite stands in for the missing one.
  static NVC_INLINE int reflected(int position, int size) {
    return clamped(position < 0 ? 1 : minimum(position, 2 * size - 2 - position), 0, size - 1);
  }

  [[nodiscard]] NVC_INLINE bool has_parent() const { return args_.parents.cells != nullptr; }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t known_index(int k) const {
    const int column = block_.column + (k == kRight ? 1 : 0) - (k == kLeft ? 1 : 0);
    const int row = block_.row + (k == kBelow ? 1 : 0) - (k == kAbove ? 1 : 0);
    return args_.blocks.index(block_.picture, reflected(column, args_.blocks.columns),
                              reflected(row, args_.blocks.rows));
  }

  // Each neighbour that differs costs a little, leaving the parent a split, and a new vector its difference.
  [[nodiscard]] NVC_INLINE int rate(MotionKey key) const {
    int different = 0;
    for (int k = kLeft; k <= kBelow; ++k) different += key != known_[k] ? 1 : 0;
    int rate = different * (kRateBit * 4 / 5);
    if (!has_parent() || key != known_[kParent]) {
      if (has_parent()) rate += 4 * kRateBit;
      if (different == 4) {
        const MotionCell cell = cell_of(key);
        rate += kRateBit * 5 / 2 + minimum(difference_rate(cell, cell_of(known_[kLeft])),
                                           difference_rate(cell, cell_of(known_[kAbove])));
      }
    }
    return weighted_rate(rate, args_.rate_weight);
  }

  // Sets this turn's candidate, unless it has none or one that was judged before.
  NVC_INLINE bool offer() {
    if (turn_ < kProposals) {
      for (int k = kOwn; k <= kParent; ++k) candidate_ = k == turn_ ? known_[k] : candidate_;
    } else {
      MotionCell cell = cell_of(best_);
      if (!(turn_ < kSteps ? change_mode(cell) : step_cell(cell, turn_ - kSteps, stride_)) ||
          !within_vector_range(cell))
        return false;
      candidate_ = key_of(cell);
      if (candidate_ == best_ || candidate_ == beaten_) return false;
    }
    bool repeated = false;
    for (int k = kOwn; k <= kParent; ++k) repeated = repeated || (k < turn_ && candidate_ == known_[k]);
    return !repeated;
  }

  NVC_INLINE bool change_mode(MotionCell& cell) const {
    const auto mode = static_cast<MotionMode>((turn_ - kProposals) % 3);
    if (!two_references_ && mode != MotionMode::kPast) return false;
    if (turn_ >= kModes) {
      cell = make_cell(mode, cell.past_x, cell.past_y, cell.future_x, cell.future_y);
      return true;
    }
    if (args_.proposals == nullptr) return false;
    const Proposal past = proposal(SearchRole::kPast);
    const Proposal future = two_references_ ? proposal(SearchRole::kFuture) : past;
    constexpr int kScale = 2 << LumaFilter::kFractionBits;
    cell = make_cell(mode, kScale * past.x, kScale * past.y, kScale * future.x, kScale * future.y);
    return true;
  }

  [[nodiscard]] NVC_INLINE Proposal proposal(SearchRole role) const {
    const int size = args_.block_size;
    const PlanePlace centre{block_.picture, role, (block_.column * size + size / 2) / (2 * kProposalBlock),
                            (block_.row * size + size / 2) / (2 * kProposalBlock)};
    return args_.proposals[proposal_index(args_.planes.width / 2, args_.planes.height / 2, centre)];
  }

  NVC_INLINE void end_turn() {
    ++turn_;
    if (turn_ == kProposals && stride_ == 0) {
      turn_ = kFinished;
    } else if (turn_ == kFinished && stride_ > 1) {
      stride_ /= 2;
      turn_ = kSteps;
    }
  }

  const RefineArgs& args_;
  BlockPlace block_;
  bool two_references_;
  int stride_;
  int turn_ = kOwn;
  MotionKey known_[kParent + 1] = {};
  MotionKey candidate_ = 0;
  MotionKey best_ = 0;
  MotionKey beaten_ = 0;
  int candidate_rate_ = 0;
  int best_distortion_ = 0;
  int best_cost_ = INT32_MAX;
};

}  // namespace nvc
