// How a frame's QP varies from block to block, and that as bytes. See docs/format.md.
#pragma once

#include <span>
#include <vector>

#include "kernels/picture_kernels.h"

namespace nvc {

// An offset counts this many QP codes: two QPs.
constexpr int kQpMapUnit = 6;
constexpr int kMaxQpOffset = 15;

struct QpMap {
  // All zero, for a padded picture.
  QpMap(int width, int height)
      : columns(ceil_div(width, kStepBlock)), offsets(row_offset(ceil_div(height, kStepBlock), columns)) {}

  int columns;
  std::vector<int> offsets;  // a raster, within kMaxQpOffset of zero
};

[[nodiscard]] std::vector<std::uint8_t> encode_qp_map(QpMap map);
// Any bytes give a map.
[[nodiscard]] QpMap decode_qp_map(std::span<const std::uint8_t> bytes, int width, int height);

}  // namespace nvc
