// A frame's QP offsets and skip flags, for each block, and their coding. See docs/format.md.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/picture/kernels.h"

namespace nvc {

// An offset counts this many QP codes: two QPs.
constexpr int kQpMapUnit = 6;
constexpr int kMaxQpOffset = 15;

// Rasters of blocks of kStepBlock samples a side.
struct BlockMap {
  // All zero, for a padded picture.
  BlockMap(int width = 0, int height = 0)
      : columns(ceil_div(width, kStepBlock)),
        offsets(row_offset(ceil_div(height, kStepBlock), columns)),
        skips(offsets.size()) {}

  int columns;
  std::vector<int> offsets;         // of the QP, within kMaxQpOffset of zero
  std::vector<std::uint8_t> skips;  // 1 for a skip block, which keeps its prediction
  bool packed = false;  // the network sees only the active blocks, packed together; some must be skipped

  [[nodiscard]] bool varies_qp() const {
    return std::count(offsets.begin(), offsets.end(), 0) < std::ssize(offsets);
  }
  [[nodiscard]] bool skips_any() const { return std::count(skips.begin(), skips.end(), 1) > 0; }
  // Otherwise a packet leaves the map out.
  [[nodiscard]] bool is_needed() const { return varies_qp() || skips_any(); }
  // Such a frame has no symbols, and needs no network.
  [[nodiscard]] bool skips_all() const { return std::count(skips.begin(), skips.end(), 0) == 0; }
  // In luma samples, of the packed active blocks. They are as wide as the map.
  [[nodiscard]] int packed_height() const {
    return ceil_div(static_cast<int>(std::ranges::count(skips, 0)), columns) * kStepBlock;
  }
  bool operator==(const BlockMap&) const = default;
};

// A map that skips all blocks loses its offsets.
[[nodiscard]] std::vector<std::uint8_t> encode_block_map(BlockMap map);
// Any bytes give a map.
[[nodiscard]] BlockMap decode_block_map(std::span<const std::uint8_t> bytes, int width, int height);

}  // namespace nvc
