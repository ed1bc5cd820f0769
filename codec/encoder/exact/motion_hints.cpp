#include "codec/encoder/exact/motion_hints.h"

#include "kernels/search/kernels.h"

namespace nvc {
namespace {

// Of the blocks that a square touches, those with a vector that has moved in L0 or L1.
std::vector<ExactVector> moves_in(const ExactMap& map, int left, int top, int size) {
  std::vector<ExactVector> moves;
  for (int y = top / kExactBlock; y < minimum(ceil_div(top + size, kExactBlock), map.rows); ++y) {
    for (int x = left / kExactBlock; x < minimum(ceil_div(left + size, kExactBlock), map.columns); ++x) {
      const ExactVector& vector = map.blocks[y * map.columns + x].vector;
      if (vector.source <= ExactSource::kL1 && vector.moves()) moves.push_back(vector);
    }
  }
  return moves;
}

}  // namespace

void add_motion_hints(const ExactMap& map, std::span<MotionCell> hints) {
  auto hint = hints.begin();
  for (int size = kLargestMotionBlock; size >= kCellSize; size /= 2) {
    for (int top = 0; top < map.rows * kExactBlock; top += size) {
      for (int left = 0; left < map.columns * kExactBlock; left += size, ++hint) {
        const std::vector<ExactVector> moves = moves_in(map, left, top, size);
        if (moves.empty()) continue;
        const auto [source, x, y] = std::ranges::max(
            moves, {}, [&](const ExactVector& move) { return std::ranges::count(moves, move); });
        *hint = clamped_cell(source == ExactSource::kL0 ? MotionMode::kL0 : MotionMode::kL1, 4 * x, 4 * y,
                             4 * x, 4 * y);
      }
    }
  }
}

}  // namespace nvc
