#include "codec/syntax/exact/exact_map.h"

#include <span>

namespace nvc {
namespace {

class ExactMapSyntax {
 public:
  ExactMapSyntax(BitCoder& coder, ExactMapContexts& contexts, ExactMap& map)
      : coder_(coder), contexts_(contexts), map_(map) {}

  void code() {
    for (ExactBlock& block : map_.blocks) {
      if (!block.has_vector()) block.vector = {};
    }
    bool was_plain = true;
    for (int y = 0; y < map_.rows; ++y) {
      const auto row = std::span(map_.blocks).subspan(row_offset(y, map_.columns), map_.columns);
      was_plain = coder_.code(std::ranges::count(row, ExactBlock()) == map_.columns,
                              contexts_.plain_row[was_plain ? 1 : 0]);
      for (int x = 0; x < map_.columns && !was_plain; ++x) row[x] = code_block(x, y, row[x]);
    }
  }

 private:
  static constexpr std::size_t kRecent = 16;

  [[nodiscard]] ExactBlock at(int x, int y) const {
    return x < 0 || y < 0 || x >= map_.columns ? ExactBlock() : map_.blocks[y * map_.columns + x];
  }

  ExactBlock code_block(int x, int y, const ExactBlock& wanted) {
    const ExactBlock left = at(x - 1, y);
    const ExactBlock above = at(x, y - 1);
    const int likeness = (left == above ? 1 : 0) + (above == at(x - 1, y - 1) ? 2 : 0) +
                         (above == at(x + 1, y - 1) ? 4 : 0) + (left == at(x - 2, y) ? 8 : 0);
    const std::array candidates = {left, above, ExactBlock()};
    for (int rank = 0; rank < std::ssize(candidates); ++rank) {
      const ExactBlock& candidate = candidates[rank];
      if (std::find(candidates.begin(), candidates.begin() + rank, candidate) != candidates.begin() + rank)
        continue;
      const int kind =
          candidate == ExactBlock() ? 0 : 1 + static_cast<int>(candidate.mode) % (kExactModes - 1);
      if (coder_.code(wanted == candidate, contexts_.candidate[rank][likeness][kind])) return candidate;
    }
    // An overlay is spelt as a kind of palette block.
    auto& tree = contexts_.mode[static_cast<int>(left.mode)];
    const bool is_overlay = wanted.mode == ExactMode::kOverlay;
    ExactBlock block{static_cast<ExactMode>(
        code_pair(static_cast<int>(is_overlay ? ExactMode::kPalette : wanted.mode), tree))};
    if (block.mode == ExactMode::kPalette && coder_.code(is_overlay, tree[3]))
      block.mode = ExactMode::kOverlay;
    if (block.has_vector()) block.vector = code_vector(wanted.vector, block.mode == ExactMode::kCopy);
    return block;
  }

  int code_pair(int wanted, Counter (&tree)[4]) {
    const int high = coder_.code(wanted >= 2, tree[0]) ? 1 : 0;
    return 2 * high + (coder_.code(wanted % 2 != 0, tree[1 + high]) ? 1 : 0);
  }

  // By move-to-front, or spelt out.
  ExactVector code_vector(const ExactVector& wanted, bool copies) {
    auto& contexts = contexts_.recent[copies ? 1 : 0];
    const auto rank = std::ranges::find(recent_, wanted) - recent_.begin();
    if (coder_.code(rank < std::ssize(recent_), contexts[0])) {
      int coded = 0;
      while (coded + 1 < std::ssize(recent_) && coder_.code(rank > coded, contexts[std::min(coded + 1, 7)]))
        ++coded;
      std::rotate(recent_.begin(), recent_.begin() + coded, recent_.begin() + coded + 1);
    } else {
      if (recent_.size() == kRecent) recent_.pop_back();
      recent_.insert(recent_.begin(),
                     {static_cast<ExactSource>(code_pair(static_cast<int>(wanted.source), contexts_.source)),
                      code_component(wanted.x, 0), code_component(wanted.y, 1)});
    }
    return recent_.front();
  }

  // Its count of bits, up to 15, by a binary tree; the bits after the leading one; a sign.
  std::int16_t code_component(int wanted, int axis) {
    int node = 1;
    for (int bit = 3; bit >= 0; --bit)
      node = 2 * node +
             (coder_.code((octaves(wanted, 15) >> bit & 1) != 0, contexts_.longer[axis][node]) ? 1 : 0);
    const int length = node - 16;
    if (length == 0) return 0;
    const int magnitude = 1 << (length - 1) | coder_.code_raw(std::abs(wanted), length - 1);
    return static_cast<std::int16_t>(coder_.code_raw(wanted < 0 ? 1 : 0, 1) != 0 ? -magnitude : magnitude);
  }

  BitCoder& coder_;
  ExactMapContexts& contexts_;
  ExactMap& map_;
  std::vector<ExactVector> recent_{{ExactSource::kL0}, {ExactSource::kL1}, {ExactSource::kLongTerm}};
};

}  // namespace

void code_exact_map(BitCoder& coder, ExactMapContexts& contexts, ExactMap& map) {
  ExactMapSyntax(coder, contexts, map).code();
}

}  // namespace nvc
