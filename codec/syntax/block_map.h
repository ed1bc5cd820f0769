// What varies from block to block in a frame, and that as bytes. See docs/format.md.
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
        copies(offsets.size()) {}

  int columns;
  std::vector<int> offsets;          // of the QP, within kMaxQpOffset of zero
  std::vector<std::uint8_t> copies;  // 1 if the block keeps its prediction
  bool mosaic = false;               // the network sees only the other blocks; some must be copied

  [[nodiscard]] bool varies_qp() const {
    return std::count(offsets.begin(), offsets.end(), 0) < std::ssize(offsets);
  }
  [[nodiscard]] bool copies_any() const { return std::count(copies.begin(), copies.end(), 1) > 0; }
  // Otherwise a packet leaves the map out.
  [[nodiscard]] bool is_needed() const { return varies_qp() || copies_any(); }
  // Such a frame has no symbols, and needs no network.
  [[nodiscard]] bool copies_all() const { return std::count(copies.begin(), copies.end(), 0) == 0; }
  bool operator==(const BlockMap&) const = default;
};

// A map that copies all blocks loses its offsets.
[[nodiscard]] std::vector<std::uint8_t> encode_block_map(BlockMap map);
// Any bytes give a map.
[[nodiscard]] BlockMap decode_block_map(std::span<const std::uint8_t> bytes, int width, int height);

}  // namespace nvc
