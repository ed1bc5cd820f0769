// A frame's motion field as bytes, independent of all other frames. See docs/motion.md.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/motion_field.h"

namespace nvc {

// The cells must be as make_cell gives them, within kMaxVector, and all kPast without `two_references`.
// The result may be empty; its reader must be told its length.
[[nodiscard]] std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field, int columns,
                                                      int rows, bool two_references);

// Any bytes give such a field or throw ErrorKind::kDamaged.
void decode_motion(std::span<const std::uint8_t> bytes, int columns, int rows, bool two_references,
                   std::span<MotionCell> field);

}  // namespace nvc
