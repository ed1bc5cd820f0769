// A frame's motion field as bytes, which can be parsed without any other frame. See docs/motion.md.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/motion/field.h"

namespace nvc {

class ThreadPool;

struct FieldFormat {
  int columns = 0;
  int rows = 0;
  bool two_references = false;
  int slices = 1;           // of whole rows; each is coded by itself, so that threads can share a field
  bool may_derive = false;  // otherwise it has no Derivation, and all vectors count from zero
};

// The derived fields that a frame has.
struct Derivation {
  bool temporal = false;
  bool matches = false;  // bilateral matching improves a B frame's temporal field
  std::optional<GlobalMotion> global;

  [[nodiscard]] bool offers(MotionOrigin origin) const {
    return origin == MotionOrigin::kZero || (origin == MotionOrigin::kTemporal && temporal) ||
           (origin == MotionOrigin::kGlobal && global);
  }
};

// The cells must be as make_cell gives them, within kMaxVector, and all kL0 without `two_references`. Derived
// fields that no cell uses are left out. The result may be empty; its reader must be told its length.
[[nodiscard]] std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field,
                                                      const FieldFormat& format, ThreadPool& threads,
                                                      Derivation derivation = {});

// Any bytes give such a field or throw ErrorKind::kDamaged.
Derivation decode_motion(std::span<const std::uint8_t> bytes, const FieldFormat& format,
                         std::span<MotionCell> field, ThreadPool& threads);

}  // namespace nvc
