// Motion, as a raster of one vector pair per cell.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

// Bi-prediction, or one reference alone. L0 lies in the past; L1 in the future, or further in the past.
enum class MotionMode : std::int16_t { kBoth, kL0, kL1 };
constexpr int kMotionModes = 3;

// Quarter-pel vectors into both references. A one-sided cell mirrors its vector into the unused slot.
// All zero bytes is the cell of an intra frame.
struct alignas(4) MotionCell {
  std::int16_t l0_x = 0;
  std::int16_t l0_y = 0;
  std::int16_t l1_x = 0;
  std::int16_t l1_y = 0;
  MotionMode mode = MotionMode::kBoth;
  std::int16_t padding = 0;
};
static_assert(sizeof(MotionCell) == 12);

// Vectors that are searched or coded lie within this many quarter pels of zero.
constexpr int kMaxVector = (1 << 14) - 1;

NVC_INLINE constexpr bool operator==(const MotionCell& a, const MotionCell& b) {
  return a.l0_x == b.l0_x && a.l0_y == b.l0_y && a.l1_x == b.l1_x && a.l1_y == b.l1_y && a.mode == b.mode;
}

// The cell with these vectors, of which a one-sided mode ignores one.
NVC_INLINE constexpr MotionCell make_cell(MotionMode mode, int l0_x, int l0_y, int l1_x, int l1_y) {
  return {.l0_x = static_cast<std::int16_t>(mode == MotionMode::kL1 ? -l1_x : l0_x),
          .l0_y = static_cast<std::int16_t>(mode == MotionMode::kL1 ? -l1_y : l0_y),
          .l1_x = static_cast<std::int16_t>(mode == MotionMode::kL0 ? -l0_x : l1_x),
          .l1_y = static_cast<std::int16_t>(mode == MotionMode::kL0 ? -l0_y : l1_y),
          .mode = mode};
}

NVC_INLINE constexpr MotionCell still_cell(bool two_references) {
  return {.mode = two_references ? MotionMode::kBoth : MotionMode::kL0};
}

NVC_INLINE constexpr bool within_vector_range(const MotionCell& cell) {
  return maximum(maximum(cell.l0_x, cell.l0_y), maximum(cell.l1_x, cell.l1_y)) <= kMaxVector &&
         minimum(minimum(cell.l0_x, cell.l0_y), minimum(cell.l1_x, cell.l1_y)) >= -kMaxVector;
}

// A cell within the vector range, packed so that comparing is cheap.
using MotionKey = std::uint64_t;
constexpr int kKeyComponentBits = 15;
constexpr MotionKey kNoKey = ~MotionKey{0};

// The side of the quadtrees in which a field is coded.
constexpr int kRootCells = 8;

NVC_INLINE constexpr MotionKey key_of(const MotionCell& cell) {
  const auto pair = [](int x, int y) {
    return static_cast<std::uint32_t>((x + kMaxVector) | (y + kMaxVector) << kKeyComponentBits);
  };
  const std::uint32_t high = pair(cell.l1_x, cell.l1_y) | static_cast<std::uint32_t>(cell.mode)
                                                              << 2 * kKeyComponentBits;
  return MotionKey{high} << 32U | pair(cell.l0_x, cell.l0_y);
}

NVC_INLINE constexpr MotionCell cell_of(MotionKey key) {
  const auto component = [&](int shift) {
    return static_cast<std::int16_t>(static_cast<int>(key >> shift & ((1U << kKeyComponentBits) - 1)) -
                                     kMaxVector);
  };
  return {component(0), component(kKeyComponentBits), component(32), component(32 + kKeyComponentBits),
          static_cast<MotionMode>(key >> (32 + 2 * kKeyComponentBits))};
}

}  // namespace nvc
