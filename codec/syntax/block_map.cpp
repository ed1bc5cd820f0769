#include "codec/syntax/block_map.h"

#include <cstdlib>

#include "entropy/adaptive_bit.h"

namespace nvc {
namespace {

constexpr LogOdds kOne = 1 << kLogOddsBits;

// Written once for both directions; a decoder's `wanted` values are arbitrary.
template <class Coder>
class BlockMapSyntax {
 public:
  explicit BlockMapSyntax(Coder& coder) : coder_(coder) {}

  // No bytes at all say that every block is skipped.
  void code(BlockMap& map) {
    if (!coder_.code(!map.skips_all(), kEvenChance)) return std::fill(map.skips.begin(), map.skips.end(), 1);
    if (coder_.code(map.varies_qp(), kEvenChance)) code_offsets(map);
    if (!coder_.code(map.skips_any(), kEvenChance)) return;
    map.packed = coder_.code(map.packed, kEvenChance);
    code_skips(map);
  }

 private:
  void code_skips(BlockMap& map) {
    for (int at = 0; at < std::ssize(map.skips); ++at) {
      const int first = at >= map.columns ? map.skips[at - map.columns] : 0;
      const int left = at % map.columns > 0 ? map.skips[at - 1] : first;
      map.skips[at] =
          code_adaptive(coder_, map.skips[at] != 0, skipped_[left + (at >= map.columns ? first : left)]) ? 1
                                                                                                         : 0;
    }
  }

  void code_offsets(BlockMap& map) {
    std::vector<int>& offsets = map.offsets;
    for (int at = 0; at < std::ssize(offsets); ++at) {
      const bool has_above = at >= map.columns;
      const int first = has_above ? offsets[at - map.columns] : 0;
      const int left = at % map.columns > 0 ? offsets[at - 1] : first;
      const int above = has_above ? first : left;
      const int corner = has_above && at % map.columns > 0 ? offsets[at - map.columns - 1] : above;
      // The median edge predictor of LOCO-I.
      const int usual = clamped(left + above - corner, minimum(left, above), maximum(left, above));
      offsets[at] = clamped(usual + code_change(offsets[at] - usual, left + above - 2 * usual), -kMaxQpOffset,
                            kMaxQpOffset);
    }
  }

  // `pull` is how far the other neighbour lies from the usual value.
  int code_change(int wanted, int pull) {
    const int context = minimum(std::abs(pull), 2);
    if (!code_adaptive(coder_, wanted != 0, changes_[context])) return 0;
    const int toward = pull < 0 ? -1 : 1;
    const int sign = code_adaptive(coder_, wanted * toward > 0, follows_pull_[context]) ? toward : -toward;
    int size = 1;
    while (size < 2 * kMaxQpOffset && code_adaptive(coder_, std::abs(wanted) > size, larger_[context]))
      ++size;
    return sign * size;
  }

  Coder& coder_;
  LogOdds skipped_[3] = {-3 * kOne, 0, 3 * kOne};
  LogOdds changes_[3] = {-2 * kOne, -kOne / 2, kOne / 2};
  LogOdds follows_pull_[3] = {0, 2 * kOne, kOne};
  LogOdds larger_[3] = {-2 * kOne, -2 * kOne, -kOne / 2};
};

}  // namespace

std::vector<std::uint8_t> encode_block_map(BlockMap map) {
  BinaryEncoder encoder;
  BlockMapSyntax(encoder).code(map);
  return std::move(encoder).finish();
}

BlockMap decode_block_map(std::span<const std::uint8_t> bytes, int width, int height) {
  BinaryDecoder decoder(bytes);
  BlockMap map(width, height);
  BlockMapSyntax(decoder).code(map);
  return map;
}

}  // namespace nvc
