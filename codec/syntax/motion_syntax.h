// The quadtrees of a motion field, written once for both directions. See docs/motion.md.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "codec/syntax/motion_coding.h"
#include "codec/syntax/motion_vector_syntax.h"

namespace nvc {

template <int kCapacity>
class KeyList {
 public:
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] MotionKey operator[](int index) const { return keys_[index]; }
  // At most `limit`, and size() if the key is missing.
  [[nodiscard]] int find(MotionKey key, int limit = kCapacity) const {
    return static_cast<int>(std::find(keys_.begin(), keys_.begin() + std::min(size_, limit), key) -
                            keys_.begin());
  }
  [[nodiscard]] bool contains(MotionKey key) const { return find(key) < size_; }

  // Returns its index.
  int append_if_missing(MotionKey key) {
    const int index = find(key);
    keys_[index] = key;
    size_ = std::max(size_, index + 1);
    return index;
  }

  // A full list forgets its last.
  void move_to_front(MotionKey key) {
    MotionKey carried = key;
    for (int index = 0; index < size_; ++index) {
      std::swap(carried, keys_[index]);
      if (carried == key) return;
    }
    if (size_ < kCapacity) keys_[size_++] = carried;
  }

 private:
  std::array<MotionKey, kCapacity> keys_{};
  int size_ = 0;
};

template <class Coder>
class MotionSyntax {
 public:
  using Cell = std::conditional_t<Coder::kWrites, const MotionCell, MotionCell>;

  MotionSyntax(Coder& coder, MotionContexts& contexts, std::span<Cell> field, int columns, int rows,
               bool two_references, const Derivation& derivation)
      : coder_(coder),
        contexts_(contexts),
        field_(field),
        columns_(columns),
        rows_(rows),
        two_references_(two_references),
        derivation_(derivation),
        owners_(row_offset(rows + kRootCells + 1, columns + kRootCells + 1)) {}

  void code() {
    for (int y = 0; y < rows_; y += kRootCells) {
      for (int x = 0; x < columns_; x += kRootCells) code_node({.x = x, .y = y});
    }
  }

 private:
  static constexpr int kSpots = 7;
  static constexpr int kTellingSpots = 5;
  static constexpr int kPredictors = 4;

  // In cells.
  struct Node {
    int x;
    int y;
    int size = kRootCells;
    int depth = 0;
    int child = 0;
    bool odd_one_out = false;  // its three siblings are equal leaves, so it must differ
  };

  struct Leaf {
    MotionKey key;
    int depth;
  };

  struct Candidates {
    KeyList<kSpots> keys;
    std::array<int, kSpots> spots{};
  };

  [[nodiscard]] Cell* cells_at(int x, int y) const { return &field_[row_offset(y, columns_) + x]; }
  [[nodiscard]] int width_of(const Node& node) const { return std::min(node.size, columns_ - node.x); }
  [[nodiscard]] int bottom_of(const Node& node) const { return std::min(node.y + node.size, rows_); }
  // The leaf that covers a cell; 0 outside the field, or where nothing is coded yet.
  int& owner(int x, int y) { return owners_[row_offset(y + 1, columns_ + kRootCells + 1) + x + 1]; }

  [[nodiscard]] bool varies(const Node& node) const {
    const MotionCell* const top = cells_at(node.x, node.y);
    const std::size_t bytes = width_of(node) * sizeof(MotionCell);
    bool differs = std::memcmp(top, top + 1, bytes - sizeof(MotionCell)) != 0;
    for (int y = node.y + 1; !differs && y < bottom_of(node); ++y)
      differs = std::memcmp(top, cells_at(node.x, y), bytes) != 0;
    return differs;
  }

  void code_node(const Node& node) {
    const Leaf left = leaves_[owner(node.x - 1, node.y)];
    const Leaf above = leaves_[owner(node.x, node.y - 1)];
    // Large, still pictures are mostly roots that repeat their surroundings; how many did is the calm.
    const bool in_plain = node.depth == 0 && (node.x == 0 || node.y == 0 || left.key == above.key) &&
                          left.depth <= 0 && above.depth <= 0;
    const int calm = in_plain ? 1 + bit_length(repeats_ / (surprises_ + 1), 10) : 0;
    const bool split = node.size > 1 && code_split(node, left, above, calm);
    if (split) {
      code_children(node);
    } else {
      add_leaf(node, code_leaf(node, calm));
    }
    if (in_plain) ++(!split && leaves_.back().key == (node.x > 0 ? left : above).key ? repeats_ : surprises_);
  }

  bool code_split(const Node& node, const Leaf& left, const Leaf& above, int calm) {
    const auto compared = [&](const Leaf& leaf) { return std::clamp(leaf.depth - node.depth + 1, 0, 2); };
    return code_adaptive(coder_, Coder::kWrites && varies(node),
                         contexts_.split_by_neighbours[node.depth][compared(left)][compared(above)],
                         contexts_.split_by_child[node.depth][node.odd_one_out ? 4 : node.child],
                         contexts_.split_by_calm[calm]);
  }

  void code_children(const Node& node) {
    const std::size_t first = leaves_.size();
    const int size = node.size / 2;
    for (int k = 0; k < 4; ++k) {
      Node child{node.x + k % 2 * size, node.y + k / 2 * size, size, node.depth + 1, k};
      if (child.x >= columns_ || child.y >= rows_) continue;
      child.odd_one_out = k == 3 && leaves_.size() == first + 3 &&
                          leaves_[first].key == leaves_[first + 1].key &&
                          leaves_[first].key == leaves_[first + 2].key;
      code_node(child);
    }
  }

  void add_leaf(const Node& node, MotionKey key) {
    const auto index = static_cast<int>(leaves_.size());
    leaves_.push_back({key, node.depth});
    recent_.move_to_front(key);
    const int width = width_of(node);
    for (int y = node.y; y < bottom_of(node); ++y) {
      std::fill_n(&owner(node.x, y), width, index);
      if constexpr (!Coder::kWrites) std::fill_n(cells_at(node.x, y), width, cell_of(key));
    }
  }

  [[nodiscard]] MotionKey still_key(MotionOrigin origin) const {
    return key_of(still_cell(two_references_, origin));
  }

  // Of those that the frame offers.
  [[nodiscard]] std::optional<MotionOrigin> next_origin(MotionOrigin after) const {
    for (const MotionOrigin origin : {MotionOrigin::kTemporal, MotionOrigin::kGlobal}) {
      if (origin > after && derivation_.offers(origin)) return origin;
    }
    return std::nullopt;
  }

  Candidates candidates_of(const Node& node) {
    const int x = node.x;
    const int y = node.y;
    const int size = node.size;
    const std::array<int, kSpots> owners = {owner(x - 1, y),           owner(x, y - 1),
                                            owner(x + size, y - 1),    owner(x - 1, y - 1),
                                            owner(x - 1, y + size),    owner(x - 1, y + size - 1),
                                            owner(x + size - 1, y - 1)};
    Candidates candidates;
    for (int spot = 0; spot < kSpots; ++spot) {
      if (owners[spot] == 0) continue;
      candidates.spots[candidates.keys.append_if_missing(leaves_[owners[spot]].key)] |=
          (1 << spot) % (1 << kTellingSpots);
    }
    if (candidates.keys.size() == 0)
      candidates.keys.append_if_missing(
          still_key(next_origin(MotionOrigin::kZero).value_or(MotionOrigin::kZero)));
    return candidates;
  }

  [[nodiscard]] MotionKey wanted_key(const Node& node) const {
    if constexpr (!Coder::kWrites) return 0;
    const MotionCell& cell = *cells_at(node.x, node.y);
    const bool allowed =
        cell.mode == MotionMode::kL0 ||
        (two_references_ && (cell.mode == MotionMode::kBoth || cell.mode == MotionMode::kL1));
    if (!allowed || cell != in_mode(cell, cell.mode) || !derivation_.offers(cell.origin) ||
        !within_vector_range(cell)) {
      throw Error(ErrorKind::kUsage, "a motion field holds a cell that cannot be coded");
    }
    return key_of(cell);
  }

  MotionKey code_leaf(const Node& node, int calm) {
    const MotionKey wanted = wanted_key(node);
    const auto [keys, spots] = candidates_of(node);
    for (int k = node.odd_one_out ? 1 : 0; k < keys.size(); ++k) {
      if (!code_adaptive(
              coder_, wanted != keys[k], contexts_.pass_by_spots[node.child][spots[k]],
              contexts_.pass_by_place[node.depth][std::min(k, 3)][std::min(keys.size() - 1 - k, 2)],
              contexts_.pass_by_age[node.child][recent_.find(keys[k], 3)],
              contexts_.pass_by_calm[k == 0 ? calm : 0])) {
        return keys[k];
      }
    }
    if (recent_.size() > keys.size() && code_adaptive(coder_, Coder::kWrites && recent_.contains(wanted),
                                                      contexts_.recent[node.depth][node.child])) {
      return code_recent(wanted, keys);
    }
    return key_of(code_new(cell_of(wanted), keys));
  }

  MotionKey code_recent(MotionKey wanted, const KeyList<kSpots>& refused) {
    int passed = 0;
    for (int k = 0; k < recent_.size(); ++k) {
      if (refused.contains(recent_[k])) continue;
      if (!code_adaptive(coder_, wanted != recent_[k], contexts_.pass_recent[std::min(passed++, 15)]))
        return recent_[k];
    }
    throw Error(ErrorKind::kDamaged, "a motion vector repeats one that does not exist");
  }

  MotionOrigin code_origin(MotionOrigin wanted, const KeyList<kSpots>& candidates) {
    MotionOrigin origin = MotionOrigin::kZero;
    while (const auto next = next_origin(origin)) {
      int own = 0;
      int later = 0;
      for (int k = 0; k < candidates.size(); ++k) {
        const MotionOrigin other = cell_of(candidates[k]).origin;
        if (other >= origin) (other == origin ? own : later) |= k == 0 ? 2 : 1;
      }
      if (!code_adaptive(
              coder_, wanted != origin,
              contexts_.pass_origin[static_cast<int>(origin)][std::min(own, 2)][std::min(later, 2)]))
        break;
      origin = *next;
    }
    return origin;
  }

  // Only vectors of the same origin can predict each other.
  [[nodiscard]] KeyList<kSpots> predictors_of(MotionOrigin origin, const KeyList<kSpots>& candidates) const {
    KeyList<kSpots> keys;
    for (int k = 0; k < candidates.size(); ++k) {
      if (cell_of(candidates[k]).origin == origin) keys.append_if_missing(candidates[k]);
    }
    for (int k = 0; keys.size() == 0 && origin == MotionOrigin::kZero && k < recent_.size(); ++k) {
      if (cell_of(recent_[k]).origin == origin) keys.append_if_missing(recent_[k]);
    }
    if (keys.size() == 0) keys.append_if_missing(still_key(origin));
    return keys;
  }

  MotionCell code_new(const MotionCell& wanted, const KeyList<kSpots>& candidates) {
    const KeyList<kSpots> keys = predictors_of(code_origin(wanted.origin, candidates), candidates);
    const int count = std::min(keys.size(), kPredictors);
    std::array<int, kPredictors> rates{};
    for (int k = 0; Coder::kWrites && k < count; ++k)
      rates[k] = difference_rate(wanted, cell_of(keys[k])) + k * kRateBit / 2;
    const auto cheapest = std::min_element(rates.begin(), rates.begin() + count) - rates.begin();
    int k = 0;
    while (k < count - 1 && code_adaptive(coder_, k < cheapest, contexts_.pass_predictor[k][count - 2 - k]))
      ++k;
    const MotionKey rival = keys[k == 0 && count > 1 ? 1 : 0];
    return VectorSyntax(coder_, contexts_, cell_of(keys[k]), cell_of(rival)).code(wanted, two_references_);
  }

  Coder& coder_;
  MotionContexts& contexts_;
  std::span<Cell> field_;
  int columns_;
  int rows_;
  bool two_references_;
  const Derivation& derivation_;
  std::vector<int> owners_;
  // The first stands for what is not coded; no cell has its key.
  std::vector<Leaf> leaves_{{.key = kNoKey, .depth = -1}};
  KeyList<32> recent_;
  int repeats_ = 0;
  int surprises_ = 0;
};

}  // namespace nvc
