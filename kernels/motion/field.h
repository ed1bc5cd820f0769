// Motion, as a raster of one vector pair per cell.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

// Bi-prediction, or one reference alone. L0 lies in the past; L1 in the future, or further in the past.
enum class MotionMode : std::int16_t { kBoth, kL0, kL1 };
constexpr int kMotionModes = 3;

// What a coded cell's vectors count from: zero, or the same cell of a derived field.
enum class MotionOrigin : std::int16_t { kZero, kTemporal, kGlobal };
constexpr int kMotionOrigins = 3;

// Quarter-pel vectors into both references. A one-sided cell mirrors its vector into the unused slot.
// All zero bytes is the cell of an intra frame.
struct alignas(4) MotionCell {
  std::int16_t l0_x = 0;
  std::int16_t l0_y = 0;
  std::int16_t l1_x = 0;
  std::int16_t l1_y = 0;
  MotionMode mode = MotionMode::kBoth;
  MotionOrigin origin = MotionOrigin::kZero;
};
static_assert(sizeof(MotionCell) == 12);

// A cell's side in quarter pels.
constexpr int kCellSpanBits = 5;
constexpr int kCellSpan = 1 << kCellSpanBits;

// Vectors that are searched or coded lie within this many quarter pels of zero.
constexpr int kMaxVector = (1 << 14) - 1;

NVC_INLINE constexpr bool operator==(const MotionCell& a, const MotionCell& b) {
  return a.l0_x == b.l0_x && a.l0_y == b.l0_y && a.l1_x == b.l1_x && a.l1_y == b.l1_y && a.mode == b.mode &&
         a.origin == b.origin;
}

// The cell with these vectors, of which a one-sided mode ignores one.
NVC_INLINE constexpr MotionCell make_cell(MotionMode mode, int l0_x, int l0_y, int l1_x, int l1_y,
                                          MotionOrigin origin = MotionOrigin::kZero) {
  return {.l0_x = static_cast<std::int16_t>(mode == MotionMode::kL1 ? -l1_x : l0_x),
          .l0_y = static_cast<std::int16_t>(mode == MotionMode::kL1 ? -l1_y : l0_y),
          .l1_x = static_cast<std::int16_t>(mode == MotionMode::kL0 ? -l0_x : l1_x),
          .l1_y = static_cast<std::int16_t>(mode == MotionMode::kL0 ? -l0_y : l1_y),
          .mode = mode,
          .origin = origin};
}

// The same, with each component brought into the vector range.
NVC_INLINE constexpr MotionCell clamped_cell(MotionMode mode, int l0_x, int l0_y, int l1_x, int l1_y) {
  const auto limited = [](int component) { return clamped(component, -kMaxVector, kMaxVector); };
  return make_cell(mode, limited(l0_x), limited(l0_y), limited(l1_x), limited(l1_y));
}

NVC_INLINE constexpr MotionCell in_mode(const MotionCell& cell, MotionMode mode) {
  return make_cell(mode, cell.l0_x, cell.l0_y, cell.l1_x, cell.l1_y, cell.origin);
}

NVC_INLINE constexpr MotionCell still_cell(bool two_references, MotionOrigin origin = MotionOrigin::kZero) {
  return {.mode = two_references ? MotionMode::kBoth : MotionMode::kL0, .origin = origin};
}

NVC_INLINE constexpr bool within_vector_range(const MotionCell& cell) {
  return maximum(maximum(cell.l0_x, cell.l0_y), maximum(cell.l1_x, cell.l1_y)) <= kMaxVector &&
         minimum(minimum(cell.l0_x, cell.l0_y), minimum(cell.l1_x, cell.l1_y)) >= -kMaxVector;
}

// Each component of the vectors as a quadratic polynomial in a cell's place.
struct GlobalMotion {
  static constexpr int kTerms = 6;
  static constexpr int kLargest = (1 << 15) - 1;

  std::int32_t coefficients[4][kTerms] = {};  // of L0's x and y, then of L1's

  bool operator==(const GlobalMotion&) const = default;
};

// A frame's derived fields. Those that it lacks are null. Their one-sided cells have both vectors.
struct DerivedFields {
  const MotionCell* temporal = nullptr;
  const MotionCell* global = nullptr;

  [[nodiscard]] NVC_INLINE const MotionCell* of(MotionOrigin origin) const {
    return origin == MotionOrigin::kTemporal ? temporal : global;
  }
  // What a coded cell means at this index of its field. The mode kBoth stands for the derived cell's mode.
  [[nodiscard]] NVC_INLINE MotionCell resolved(const MotionCell& cell, int at) const {
    if (cell.origin == MotionOrigin::kZero) return cell;
    const MotionCell from = of(cell.origin)[at];
    return clamped_cell(cell.mode == MotionMode::kBoth ? from.mode : cell.mode, from.l0_x + cell.l0_x,
                        from.l0_y + cell.l0_y, from.l1_x + cell.l1_x, from.l1_y + cell.l1_y);
  }
};

// A cell within the vector range, packed so that comparing is cheap.
using MotionKey = std::uint64_t;
constexpr int kKeyComponentBits = 15;
constexpr MotionKey kNoKey = ~MotionKey{0};

// The side of the quadtrees in which a field is coded.
constexpr int kRootCells = 8;

NVC_INLINE constexpr MotionKey key_of(const MotionCell& cell) {
  const auto half = [](int x, int y, auto tag) {
    return static_cast<std::uint32_t>((x + kMaxVector) | (y + kMaxVector) << kKeyComponentBits) |
           static_cast<std::uint32_t>(tag) << 2 * kKeyComponentBits;
  };
  return MotionKey{half(cell.l1_x, cell.l1_y, cell.mode)} << 32U | half(cell.l0_x, cell.l0_y, cell.origin);
}

NVC_INLINE constexpr MotionCell cell_of(MotionKey key) {
  const auto component = [&](int shift) {
    return static_cast<std::int16_t>(static_cast<int>(key >> shift & ((1U << kKeyComponentBits) - 1)) -
                                     kMaxVector);
  };
  return {component(0),
          component(kKeyComponentBits),
          component(32),
          component(32 + kKeyComponentBits),
          static_cast<MotionMode>(key >> (32 + 2 * kKeyComponentBits)),
          static_cast<MotionOrigin>(key >> 2 * kKeyComponentBits & 3U)};
}

}  // namespace nvc
