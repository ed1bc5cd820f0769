// The normative arithmetic of motion compensation, on patches of 4x4 samples. See docs/motion.md.
#pragma once

#include "kernels/motion/kernels.h"

namespace nvc {

// A sinc under a Hann window.
struct LumaFilter {
  static constexpr int kCell = kCellSize;
  static constexpr int kFractionBits = 2;
  static constexpr int kTaps = 12;
  static constexpr int kTapBits = 8;

  static NVC_INLINE const std::int16_t* taps(int fraction) {
    static constexpr std::int16_t kTable[4][kTaps] = {{0, 0, 0, 0, 0, 256, 0, 0, 0, 0, 0, 0},
                                                      {-1, 4, -9, 19, -42, 230, 74, -28, 13, -6, 2, 0},
                                                      {-1, 4, -10, 22, -48, 161, 161, -48, 22, -10, 4, -1},
                                                      {0, 2, -6, 13, -28, 74, 230, -42, 19, -9, 4, -1}};
    return kTable[fraction];
  }
};

// Keys' cubic with a = -0.6.
struct ChromaFilter {
  static constexpr int kCell = kChromaCellSize;
  static constexpr int kFractionBits = 3;
  static constexpr int kTaps = 4;
  static constexpr int kTapBits = 10;

  static NVC_INLINE const std::int16_t* taps(int fraction) {
    static constexpr std::int16_t kTable[8][kTaps] = {
        {0, 1024, 0, 0},      {-59, 988, 103, -8},  {-86, 893, 246, -29}, {-90, 754, 414, -54},
        {-77, 589, 589, -77}, {-54, 414, 754, -90}, {-29, 246, 893, -86}, {-8, 103, 988, -59}};
    return kTable[fraction];
  }
};

// Splits one component of a vector.
template <class Filter>
NVC_INLINE constexpr int fraction_of(int component) {
  return component & ((1 << Filter::kFractionBits) - 1);
}

// Where the first tap lies, relative to the predicted sample.
template <class Filter>
NVC_INLINE constexpr int first_tap_of(int component) {
  return (component >> Filter::kFractionBits) - (Filter::kTaps / 2 - 1);
}

template <class T>
NVC_INLINE constexpr T rounding_shift(T value, int bits) {
  return (value + (1 << (bits - 1))) >> bits;
}

// Predictions overlap in tiles that reach from one cell's centre to the next. This is the weight, out of
// 2 kCell, of the cell at the start (corner 0) or the end (corner 1) of a tile.
template <class Filter>
NVC_INLINE constexpr int overlap_weight(int corner, int position) {
  return corner != 0 ? 2 * position + 1 : 2 * (Filter::kCell - position) - 1;
}

// The same for a set of corners, in the two lowest bits.
template <class Filter>
NVC_INLINE constexpr int overlap_weights(unsigned corners, int position) {
  return ((corners & 1U) != 0 ? overlap_weight<Filter>(0, position) : 0) +
         ((corners & 2U) != 0 ? overlap_weight<Filter>(1, position) : 0);
}

// The same in two dimensions, with bit 2 y + x for each corner.
template <class Filter>
NVC_INLINE constexpr int corner_weights(unsigned corners, int x, int y) {
  return overlap_weights<Filter>(corners, x) * overlap_weight<Filter>(0, y) +
         overlap_weights<Filter>(corners >> 2U, x) * overlap_weight<Filter>(1, y);
}

template <class Filter>
constexpr int kOverlapBits = Filter::kCell == kCellSize ? 8 : 6;

// What a cell gives to one of the two predictions.
struct Displacement {
  int x;
  int y;
  bool in_l1;
};

NVC_INLINE constexpr bool operator==(const Displacement& a, const Displacement& b) {
  return a.x == b.x && a.y == b.y && a.in_l1 == b.in_l1;
}

// The field may be indexed beyond its edges.
NVC_INLINE Displacement displacement_at(const CompensateArgs& args, int picture, bool l1_side, int column,
                                        int row) {
  const int columns = args.l0.width / kCellSize;
  const int rows = args.l0.height / kCellSize;
  const MotionCell cell =
      args.field[row_offset(row_offset(picture, rows) + clamped(row, 0, rows - 1), columns) +
                 clamped(column, 0, columns - 1)];
  const bool in_l1 = l1_side ? cell.mode != MotionMode::kL0 : cell.mode == MotionMode::kL1;
  return {in_l1 ? cell.l1_x : cell.l0_x, in_l1 ? cell.l1_y : cell.l0_y, in_l1};
}

struct SamplePlane {
  Sample* samples;
  int width;
  int height;

  [[nodiscard]] NVC_INLINE Sample* clamped_row(int y) const {
    return samples + row_offset(clamped(y, 0, height - 1), width);
  }
};

// `pictures` is the first of several that lie back to back.
NVC_INLINE SamplePlane plane_of(const PictureView& pictures, int picture, int plane) {
  return {pictures.row(plane, 0) + picture * pictures.sample_count(), pictures.plane_width(plane),
          pictures.plane_height(plane)};
}

constexpr int kPatch = 4;

template <int Rows>
struct PatchRows {
  int at[Rows][kPatch];
};
using Patch = PatchRows<kPatch>;

template <class Filter>
using FilteredRows = PatchRows<kPatch + Filter::kTaps - 1>;

// The first pass, from the first taps at (left, top). Its results fit 16 bits.
template <class Filter>
NVC_INLINE FilteredRows<Filter> filter_across(const SamplePlane& plane, int left, int top, int fraction) {
  constexpr int kSpan = kPatch + Filter::kTaps - 1;
  const std::int16_t* const taps = Filter::taps(fraction);
  FilteredRows<Filter> filtered;
  NVC_UNROLL
  for (int y = 0; y < kSpan; ++y) {
    const Sample* const row = plane.clamped_row(top + y);
    int samples[kSpan];
    for (int x = 0; x < kSpan; ++x) samples[x] = row[clamped(left + x, 0, plane.width - 1)];
    for (int x = 0; x < kPatch; ++x) {
      int sum = 0;
      for (int tap = 0; tap < Filter::kTaps; ++tap) sum += taps[tap] * samples[x + tap];
      filtered.at[y][x] = rounding_shift(sum, Filter::kTapBits);
    }
  }
  return filtered;
}

template <class Filter>
NVC_INLINE Patch filter_down(const FilteredRows<Filter>& rows, int fraction) {
  const std::int16_t* const taps = Filter::taps(fraction);
  Patch patch;
  NVC_UNROLL
  for (int y = 0; y < kPatch; ++y) {
    for (int x = 0; x < kPatch; ++x) {
      int sum = 0;
      for (int tap = 0; tap < Filter::kTaps; ++tap) sum += taps[tap] * rows.at[y + tap][x];
      patch.at[y][x] = clamped(rounding_shift(sum, Filter::kTapBits), 0, kSampleMax);
    }
  }
  return patch;
}

// The prediction of the patch at (left, top).
template <class Filter>
NVC_INLINE Patch predict_patch(const SamplePlane& plane, int left, int top, const Displacement& moved) {
  return filter_down<Filter>(
      filter_across<Filter>(plane, left + first_tap_of<Filter>(moved.x), top + first_tap_of<Filter>(moved.y),
                            fraction_of<Filter>(moved.x)),
      fraction_of<Filter>(moved.y));
}

// Calls body(value, corners) once for each value at the pending corners. Sets of corners are bit masks.
template <class Value, class Body>
NVC_INLINE void for_each_alike(const Value (&corners)[4], unsigned pending, const Body& body) {
  while (pending != 0) {
    Value value = corners[0];
    for (int k = 1; k < 4; ++k) value = (pending >> k & 1U) != 0 ? corners[k] : value;
    unsigned alike = 0;
    for (int k = 0; k < 4; ++k) alike |= (corners[k] == value ? 1U : 0U) << k;
    body(value, alike & pending);
    pending &= ~alike;
  }
}

// Calls body(displacement, corners) for each set of a tile's corners that move alike. Tile 0 starts half a
// cell outside the picture.
template <class Body>
NVC_INLINE void for_each_displacement(const CompensateArgs& args, int picture, bool l1_side, int tile_x,
                                      int tile_y, const Body& body) {
  Displacement corners[4];
  for (int k = 0; k < 4; ++k)
    corners[k] = displacement_at(args, picture, l1_side, tile_x - 1 + k % 2, tile_y - 1 + k / 2);
  for_each_alike(corners, 0xF, body);
}

}  // namespace nvc
