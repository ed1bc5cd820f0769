// A frame's motion field as bytes, independent of all other frames. See docs/motion.md.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/motion/field.h"

namespace nvc {

class ThreadPool;

struct FieldFormat {
  int columns = 0;
  int rows = 0;
  bool two_references = false;
  int slices = 1;  // of whole rows; each is coded by itself, so that threads can share a field
};

// The cells must be as make_cell gives them, within kMaxVector, and all kPast without `two_references`.
// The result may be empty; its reader must be told its length.
[[nodiscard]] std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field,
                                                      const FieldFormat& format, ThreadPool& threads);

// Any bytes give such a field or throw ErrorKind::kDamaged.
void decode_motion(std::span<const std::uint8_t> bytes, const FieldFormat& format,
                   std::span<MotionCell> field, ThreadPool& threads);

}  // namespace nvc
