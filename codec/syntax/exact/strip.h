// What the models of an exact layer see: one row of cells of each plane, and guides from other pictures.
#pragma once

#include <array>
#include <span>

#include "codec/common/host_plane.h"
#include "codec/syntax/exact/sample_choice.h"
#include "kernels/picture/view.h"

namespace nvc {

// Guides and predictions have this many fractional bits, and so have the vectors of guides.
constexpr int kFineBits = 3;
constexpr int kFine = 1 << kFineBits;

// A cell's samples as another picture predicts them, with a border of one.
class Guide {
 public:
  static constexpr int kStride = kCellSize + 2;

  // `left` and `top` are the cell's place in eighths of a sample. Outside the plane, its edge samples repeat.
  void fetch(const HostPlane& plane, int left, int top);
  void clear() { exists_ = false; }

  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] const int* row(int y) const { return &fine_[(y + 1) * kStride + 1]; }

 private:
  bool exists_ = false;
  std::array<int, std::size_t{kStride} * kStride> fine_{};
};

// The first follows the block's vector. The others follow the frame's motion into L0 and L1.
constexpr int kGuides = 3;
using Guides = std::array<Guide, kGuides>;

// Rows from kCellSize above the strip to its last, with a margin at each side.
class StripRows {
 public:
  static constexpr int kMargin = 8;

  explicit StripRows(int width)
      : stride_(width + 2 * kMargin), values_(row_offset(2 * kCellSize + 1, stride_)) {}

  [[nodiscard]] int stride() const { return stride_; }
  [[nodiscard]] int* row(int y) { return &values_[row_offset(y + kCellSize, stride_) + kMargin]; }
  [[nodiscard]] const int* row(int y) const { return &values_[row_offset(y + kCellSize, stride_) + kMargin]; }

 private:
  int stride_;
  std::vector<int> values_;
};

struct PlaneStrip {
  explicit PlaneStrip(const HostPlane& of)
      : plane(of),
        values(of.width),
        errors(of.width),
        misses(of.width),
        columns(of.width + 2 * StripRows::kMargin) {}

  HostPlane plane;
  int rows = 0;
  StripRows values;
  StripRows errors;  // of the linear model's predictions, in eighths; 0 where it made none
  StripRows misses;  // a bit for each guide that the palette model found wrong
  // For each column, margins included: a byte for each of the eight samples above the row in hand, nearest
  // lowest.
  std::vector<std::uint64_t> columns;
};

inline std::uint64_t folded(int value) { return static_cast<std::uint8_t>(value + 77 * (value >> 8)); }

// The samples of one cell in one row.
struct SampleRun {
  std::span<PlaneStrip> planes;  // the earlier planes of the strip, then the one in hand
  const Guides& guides;
  int x;
  int y;  // in the strip
  int count;
  const SampleChoice* choices;  // arbitrary in a decoder
};

}  // namespace nvc
