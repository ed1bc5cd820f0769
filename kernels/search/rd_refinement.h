// RD refinement of vectors: improves one node of a field's quadtrees, by the distortion of its overlapped
// prediction and the rate of its leaves.
#pragma once

#include <type_traits>

#include "kernels/motion/filter.h"
#include "kernels/search/refinement.h"

namespace nvc {

// In cells, and cut off at the field's edges.
struct TreeNode {
  int x;
  int y;
  int width;
  int height;

  NVC_INLINE TreeNode(const TreeField& field, int left, int top, int size)
      : x(left),
        y(top),
        width(minimum(size, field.columns - left)),
        height(minimum(size, field.rows - top)) {}

  [[nodiscard]] NVC_INLINE bool contains(int column, int row) const {
    return column >= x && column < x + width && row >= y && row < y + height;
  }
};

// Returns whether the cell changed. Before the first pass, it takes the search's cell.
NVC_INLINE bool apply_choice(const RdRefineArgs& args, int x, int y) {
  const TreeField& field = args.field;
  const int at = field.index(x, y);
  if (args.size == 0) {
    field.keys[at] = key_of(args.cells[at]);
    return true;
  }
  if (static_cast<int>((x & args.size) != 0) + 2 * static_cast<int>((y & args.size) != 0) != args.colour)
    return false;
  const MotionKey choice = args.choices[field.index(x & -args.size, y & -args.size)];
  if (choice != kNoKey) args.cells[at] = cell_of(field.keys[at] = choice);
  return choice != kNoKey;
}

// Estimates what the syntax spends on a node, in the units of kRateBit.
class NodeRate {
 public:
  static constexpr int kWeight = 260;
  static constexpr int kEarlier = 7;
  static constexpr int kNeighbours = kEarlier + 4;

  NVC_INLINE NodeRate(const RdRefineArgs& args, const TreeNode& node) : field_(args.field), node_(node) {
    earlier_of(node.x, node.y, args.size, around_);
    around_[kEarlier] = field_.key(node.x + args.size, node.y);
    around_[kEarlier + 1] = field_.key(node.x, node.y + args.size);
    around_[kEarlier + 2] = field_.key(node.x + args.size, node.y + args.size - 1);
    around_[kEarlier + 3] = field_.key(node.x + args.size - 1, node.y + args.size);
    // A node that matches its siblings dissolves into its parent.
    siblings_ = field_.key(node.x ^ args.size, node.y);
    if (siblings_ == kNoKey) siblings_ = field_.key(node.x, node.y ^ args.size);
    for (int size = args.size; size < kRootCells && siblings_are_leaves(size); size *= 2)
      merge_saving_ += kSiblingsRate;
  }

  // kNoKey outside the field.
  [[nodiscard]] NVC_INLINE MotionKey neighbour(int k) const {
    MotionKey key = kNoKey;
    NVC_UNROLL
    for (int i = 0; i < kNeighbours; ++i) key = i == k ? around_[i] : key;
    return key;
  }

  [[nodiscard]] NVC_INLINE int as_leaf(MotionKey key) const {
    return leaf_rate(key, around_, around_[kEarlier], around_[kEarlier + 1]) -
           (key == siblings_ ? merge_saving_ : 0);
  }

  // Of the leaves inside a node that is split, which the team's lanes share out.
  template <class Team, int kSize>
  [[nodiscard]] NVC_INLINE int as_tree() const {
    int rate = 0;
    for (int cell = Team::lane(); cell < kSize * kSize; cell += Team::kLanes) {
      const int x = node_.x + cell % kSize;
      const int y = node_.y + cell / kSize;
      if (!node_.contains(x, y)) continue;
      const int size = field_.leaf_sizes[field_.index(x, y)];
      if (((x | y) & (size - 1)) != 0) continue;
      MotionKey earlier[kEarlier];
      earlier_of(x, y, size, earlier);
      rate += leaf_rate(field_.key(x, y), earlier,
                        x + size < node_.x + node_.width ? kNoKey : field_.key(x + size, y),
                        y + size < node_.y + node_.height ? kNoKey : field_.key(x, y + size));
    }
    return Team::sum(rate);
  }

 private:
  // Tuned on held-out clips.
  static constexpr int kLeafRate = 380;
  static constexpr int kSiblingsRate = 1400;  // of a split and three more leaves
  static constexpr int kEarlierEdgeRate = 180;
  static constexpr int kLaterEdgeRate = 200;
  static constexpr int kSharedLaterRate = 400;
  static constexpr int kNewRate = 800;

  NVC_INLINE void earlier_of(int x, int y, int size, MotionKey* keys) const {
    const bool is_right = size < kRootCells && (x & size) != 0;
    const bool is_lower = size < kRootCells && (y & size) != 0;
    keys[0] = field_.key(x - 1, y);
    keys[1] = field_.key(x, y - 1);
    keys[2] = is_right && is_lower ? kNoKey : field_.key(x + size, y - 1);
    keys[3] = field_.key(x - 1, y - 1);
    keys[4] = is_right || is_lower || size == kRootCells ? kNoKey : field_.key(x - 1, y + size);
    keys[5] = field_.key(x - 1, y + size - 1);
    keys[6] = field_.key(x + size - 1, y - 1);
  }

  [[nodiscard]] NVC_INLINE bool siblings_are_leaves(int size) const {
    bool all = true;
    for (int other = 1; other < 4; ++other) {
      all = all && field_.is_leaf_of((node_.x & -size) ^ (other % 2 * size),
                                     (node_.y & -size) ^ (other / 2 * size), size, siblings_);
    }
    return all;
  }

  // A value is paid for once, however many leaves that touch share it.
  [[nodiscard]] NVC_INLINE int leaf_rate(MotionKey key, const MotionKey* earlier, MotionKey right,
                                         MotionKey below) const {
    const auto differs = [&](MotionKey other) { return other != key && other != kNoKey ? 1 : 0; };
    int rate = kLeafRate + kEarlierEdgeRate * (differs(earlier[0]) + differs(earlier[1])) +
               kLaterEdgeRate * (differs(right) + differs(below));
    bool is_known = false;
    NVC_UNROLL
    for (int k = 0; k < kEarlier; ++k) is_known = is_known || earlier[k] == key;
    if (is_known) return rate;
    if (key == around_[kEarlier] || key == around_[kEarlier + 1] || key == right || key == below)
      return rate + kSharedLaterRate;
    const MotionCell cell = cell_of(key);
    int least = earlier[0] == kNoKey && earlier[1] == kNoKey ? difference_rate(cell, {}) : INT32_MAX;
    NVC_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (earlier[k] != kNoKey) least = minimum(least, difference_rate(cell, cell_of(earlier[k])));
    }
    return rate + kNewRate + least;
  }

  const TreeField& field_;
  TreeNode node_;
  MotionKey around_[kNeighbours];
  MotionKey siblings_;
  int merge_saving_ = 0;
};

// The luma residual of a patch, in eighths of an 8-bit value. A SIMD back end has one for a whole overlap
// tile.
class PatchError {
 public:
  static constexpr int kSide = kPatch;

  NVC_INLINE void load_source(const SearchPlanes& planes, int x, int y) {
    const std::uint8_t* const source = planes.origin(0, SearchRole::kSource) + planes.window(x, y);
    NVC_UNROLL
    for (int i = 0; i < kPatch * kPatch; ++i)
      error_.at[i / kPatch][i % kPatch] = 8 * source[i / kPatch * planes.stride() + i % kPatch];
  }

  // Takes away what a set of the tile's corners predict.
  NVC_INLINE void subtract(const SearchPlanes& planes, int x, int y, const MotionCell& cell,
                           unsigned corners) {
    const std::uint8_t* const first = PredictionWindows(planes, 0, cell, false).at(planes, x, y);
    const std::uint8_t* const second = PredictionWindows(planes, 0, cell, true).at(planes, x, y);
    const int left = (x + kCellSize / 2) % kCellSize;
    const int top = (y + kCellSize / 2) % kCellSize;
    NVC_UNROLL
    for (int i = 0; i < kPatch * kPatch; ++i) {
      const int at = i / kPatch * planes.stride() + i % kPatch;
      error_.at[i / kPatch][i % kPatch] -= rounding_shift(
          (first[at] + second[at]) * corner_weights<LumaFilter>(corners, left + i % kPatch, top + i / kPatch),
          6);
    }
  }

  [[nodiscard]] NVC_INLINE int distortion(const SearchPlanes& planes, int x, int y, ColumnCost cost) const {
    if (x < 0 || y < 0 || x >= planes.width || y >= planes.height) return 0;
    Patch patch = error_;
    NVC_UNROLL
    for (auto& row : patch.at) hadamard(row[0], row[1], row[2], row[3]);
    return transformed_rows_distortion(patch, cost);
  }

 protected:
  Patch error_;
};

// Measures the samples that a node's cells reach, which the Team's lanes share out.
template <class Error, class Team, int kSize>
class OverlapMeter {
 public:
  NVC_INLINE OverlapMeter(const RdRefineArgs& args, const TreeNode& node)
      : args_(args), node_(node), cost_(args.step, 8) {
    for_each_piece([&](int slot, int x, int y, unsigned inside) {
      rest_[slot].load_source(args.planes, x, y);
      subtract_field(rest_[slot], x, y, 0xFU & ~inside, kNoKey);
    });
  }

  // Of the node as one leaf, or as it is for kNoKey.
  [[nodiscard]] NVC_INLINE int distortion(MotionKey key) const {
    const MotionCell cell = cell_of(key);
    int sum = 0;
    for_each_piece([&](int slot, int x, int y, unsigned inside) {
      Error error = rest_[slot];
      if (key == kNoKey || cell.origin != MotionOrigin::kZero) {
        subtract_field(error, x, y, inside, key);
      } else {
        error.subtract(args_.planes, x, y, cell, inside);
      }
      sum += error.distortion(args_.planes, x, y, cost_);
    });
    return Team::sum(sum);
  }

 private:
  static constexpr int kAcross = (kSize + 1) * kCellSize / Error::kSide;
  static constexpr int kSlots = ceil_div(kAcross * kAcross, Team::kLanes);

  // Of one of the two cells, across or down, whose predictions overlap at a sample.
  static NVC_INLINE int corner_of(int sample, int corner, int cells) {
    return clamped((sample + kCellSize / 2) / kCellSize - 1 + corner, 0, cells - 1);
  }

  template <class Body>
  NVC_INLINE void for_each_piece(const Body& body) const {
    NVC_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      const int piece = slot * Team::kLanes + Team::lane();
      const int across = piece % kAcross * Error::kSide;
      const int down = piece / kAcross * Error::kSide;
      if (across >= (node_.width + 1) * kCellSize || down >= (node_.height + 1) * kCellSize) continue;
      const int x = node_.x * kCellSize - kCellSize / 2 + across;
      const int y = node_.y * kCellSize - kCellSize / 2 + down;
      unsigned inside = 0;
      NVC_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (node_.contains(corner_of(x, k % 2, args_.field.columns), corner_of(y, k / 2, args_.field.rows)))
          inside |= 1U << k;
      }
      body(slot, x, y, inside);
    }
  }

  // Corners that move alike share one prediction. Unless it is kNoKey, they all hold `leaf`.
  NVC_INLINE void subtract_field(Error& error, int x, int y, unsigned pending, MotionKey leaf) const {
    const TreeField& field = args_.field;
    MotionKey keys[4];
    NVC_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int at = field.index(corner_of(x, k % 2, field.columns), corner_of(y, k / 2, field.rows));
      keys[k] = (pending >> k & 1U) == 0
                    ? kNoKey
                    : key_of(args_.derived.resolved(cell_of(leaf != kNoKey ? leaf : field.keys[at]), at));
    }
    for_each_alike(keys, pending, [&](MotionKey key, unsigned alike) {
      error.subtract(args_.planes, x, y, cell_of(key), alike);
    });
  }

  const RdRefineArgs& args_;
  TreeNode node_;
  ColumnCost cost_;
  Error rest_[kSlots];  // what the cells around the node leave
};

// The best so far in each mode, and then moved by steps of falling length. kNoKey if there is no such change.
NVC_INLINE MotionKey varied_key(const RdRefineArgs& args, MotionKey best, int change) {
  if (change < kMotionModes)
    return args.two_references ? key_of(in_mode(cell_of(best), static_cast<MotionMode>(change))) : kNoKey;
  const int step = change - kMotionModes;
  return stepped_key(best, step % kStepKinds, 1 << (args.strides - 1 - step / kStepKinds));
}

// The values of a node's four corner cells, and of its neighbours.
template <int kSize>
class KnownKeys {
 public:
  static constexpr int kOwn = 4;
  static constexpr int kCount = kOwn + NodeRate::kNeighbours;

  NVC_INLINE KnownKeys(const TreeField& field, const TreeNode& node, const NodeRate& rates)
      : field_(field), node_(node), rates_(rates) {
    MotionKey keys[kCount];
    NVC_UNROLL
    for (int k = 0; k < kCount; ++k) {
      keys[k] = at(k);
      bool repeated = false;
      NVC_UNROLL
      for (int earlier = 0; earlier < k; ++earlier) repeated = repeated || keys[earlier] == keys[k];
      repeats_ |= (repeated ? 1U : 0U) << k;
    }
  }

  // kNoKey if an earlier one is the same.
  [[nodiscard]] NVC_INLINE MotionKey if_new(int k) const {
    return (repeats_ >> k & 1U) != 0 ? kNoKey : at(k);
  }

 private:
  [[nodiscard]] NVC_INLINE MotionKey at(int k) const {
    return k < kOwn ? field_.key(node_.x + k % 2 * (kSize - 1), node_.y + k / 2 * (kSize - 1))
                    : rates_.neighbour(k - kOwn);
  }

  const TreeField& field_;
  const TreeNode& node_;
  const NodeRate& rates_;
  unsigned repeats_ = 0;
};

// Every lane of the team takes the same decisions. `column` and `row` count the nodes of the pass's colour.
template <class Error, class Team, int kSize>
NVC_INLINE void rd_refine_node(const RdRefineArgs& args, int column, int row) {
  constexpr int kKnown = KnownKeys<kSize>::kCount;
  const TreeField& field = args.field;
  const TreeNode node(field, (2 * column + args.colour % 2) * kSize, (2 * row + args.colour / 2) * kSize,
                      kSize);
  if (minimum(node.width, node.height) <= 0) return;
  const NodeRate rates(args, node);
  const OverlapMeter<Error, Team, kSize> meter(args, node);
  const bool is_split = field.leaf_sizes[field.index(node.x, node.y)] < kSize;
  const KnownKeys<kSize> known(field, node, rates);

  MotionKey best = kNoKey;
  MotionKey beaten = kNoKey;
  int best_cost = INT32_MAX;
  int split_cost = is_split ? weighted_rate(rates.as_tree<Team, kSize>(), NodeRate::kWeight) : 0;
  // Turn -1 measures the node's present tree.
  for (int turn = is_split ? -1 : 0; turn < kKnown + kMotionModes + kStepKinds * args.strides; ++turn) {
    MotionKey key = kNoKey;
    int cost = 0;
    if (turn >= 0) {
      key = turn < kKnown ? known.if_new(turn) : varied_key(args, best, turn - kKnown);
      if (key == kNoKey || key == best || key == beaten) continue;
      cost = weighted_rate(rates.as_leaf(key), NodeRate::kWeight);
      if (cost >= best_cost) continue;
    }
    cost += meter.distortion(key);
    if (turn < 0) {
      split_cost += cost;
    } else if (cost < best_cost) {
      beaten = best;
      best = key;
      best_cost = cost;
    }
  }
  if (is_split ? best_cost >= split_cost : best == known.if_new(0)) best = kNoKey;
  if (Team::lane() == 0) args.choices[field.index(node.x, node.y)] = best;
}

// Calls body(std::integral_constant) with a pass's size.
template <class Body>
void with_node_size(int size, const Body& body) {
  if (size == 1) body(std::integral_constant<int, 1>{});
  if (size == 2) body(std::integral_constant<int, 2>{});
  if (size == 4) body(std::integral_constant<int, 4>{});
  if (size == 8) body(std::integral_constant<int, 8>{});
}

}  // namespace nvc
