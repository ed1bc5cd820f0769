// Motion, as a raster of one vector pair per cell.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

enum class MotionMode : std::int16_t { kBoth, kPast, kFuture };
constexpr int kMotionModes = 3;

// Quarter-pel vectors into both references. A one-sided cell mirrors its vector into the unused slot.
// All zero bytes is the cell of an intra frame.
struct alignas(4) MotionCell {
  std::int16_t past_x = 0;
  std::int16_t past_y = 0;
  std::int16_t future_x = 0;
  std::int16_t future_y = 0;
  MotionMode mode = MotionMode::kBoth;
  std::int16_t padding = 0;
};
static_assert(sizeof(MotionCell) == 12);

// Vectors that are searched or coded lie within this many quarter pels of zero.
constexpr int kMaxVector = (1 << 14) - 1;

NVC_INLINE constexpr bool operator==(const MotionCell& a, const MotionCell& b) {
  return a.past_x == b.past_x && a.past_y == b.past_y && a.future_x == b.future_x &&
         a.future_y == b.future_y && a.mode == b.mode;
}

// The cell with these vectors, of which a one-sided mode ignores one.
NVC_INLINE constexpr MotionCell make_cell(MotionMode mode, int past_x, int past_y, int future_x,
                                          int future_y) {
  return {.past_x = static_cast<std::int16_t>(mode == MotionMode::kFuture ? -future_x : past_x),
          .past_y = static_cast<std::int16_t>(mode == MotionMode::kFuture ? -future_y : past_y),
          .future_x = static_cast<std::int16_t>(mode == MotionMode::kPast ? -past_x : future_x),
          .future_y = static_cast<std::int16_t>(mode == MotionMode::kPast ? -past_y : future_y),
          .mode = mode};
}

NVC_INLINE constexpr MotionCell still_cell(bool two_references) {
  return {.mode = two_references ? MotionMode::kBoth : MotionMode::kPast};
}

NVC_INLINE constexpr bool within_vector_range(const MotionCell& cell) {
  return maximum(maximum(cell.past_x, cell.past_y), maximum(cell.future_x, cell.future_y)) <= kMaxVector &&
         minimum(minimum(cell.past_x, cell.past_y), minimum(cell.future_x, cell.future_y)) >= -kMaxVector;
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
  const std::uint32_t high = pair(cell.future_x, cell.future_y) | static_cast<std::uint32_t>(cell.mode)
                                                                      << 2 * kKeyComponentBits;
  return MotionKey{high} << 32U | pair(cell.past_x, cell.past_y);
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
