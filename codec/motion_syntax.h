// The syntax of a motion field, written once for both directions. See docs/motion.md.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <vector>

#include "kernels/error.h"
#include "kernels/motion_cost.h"

namespace nvc {

constexpr int kMotionContexts = 160;

template <class Coder>
class MotionSyntax {
 public:
  using Cell = std::conditional_t<Coder::kWrites, const MotionCell, MotionCell>;

  MotionSyntax(Coder& coder, std::span<Cell> field, int columns, int rows, bool two_references)
      : coder_(coder),
        field_(field),
        columns_(columns),
        rows_(rows),
        two_references_(two_references),
        depths_(field.size()) {}

  void code() {
    for (int y = 0; y < rows_; y += 8) {
      for (int x = 0; x < columns_; x += 8) node(x, y, 0);
    }
  }

 private:
  [[nodiscard]] int known(int x, int y) const {
    return x >= 0 && y >= 0 && x < columns_ && y < rows_ ? depths_[y * columns_ + x] : 0;
  }
  [[nodiscard]] Cell& at(int x, int y) const { return field_[y * columns_ + x]; }

  [[nodiscard]] bool varies(int x, int y, int size) const {
    for (int row = y; row < std::min(rows_, y + size); ++row) {
      for (int column = x; column < std::min(columns_, x + size); ++column) {
        if (at(column, row) != at(x, y)) return true;
      }
    }
    return false;
  }

  void node(int x, int y, int depth) {
    if (x >= columns_ || y >= rows_) return;
    const int size = 8 >> depth;
    const int deeper = (known(x - 1, y) > depth + 1 ? 1 : 0) + (known(x, y - 1) > depth + 1 ? 1 : 0);
    if (size > 1 && coder_.flag(depth * 3 + deeper, Coder::kWrites && varies(x, y, size))) {
      for (int k = 0; k < 4; ++k) node(x + k % 2 * size / 2, y + k / 2 * size / 2, depth + 1);
      return;
    }
    const MotionCell cell = leaf(x, y, depth);
    for (int row = y; row < std::min(rows_, y + size); ++row) {
      const int count = std::min(size, columns_ - x);
      std::fill_n(&depths_[row * columns_ + x], count, depth + 1);
      if constexpr (!Coder::kWrites) std::fill_n(&at(x, row), count, cell);
    }
  }

  MotionCell leaf(int x, int y, int depth) {
    const int size = 8 >> depth;
    const MotionCell cell = at(x, y);
    const int spots[5][2] = {
        {x - 1, y}, {x, y - 1}, {x + size, y - 1}, {x - 1, y - 1}, {x - 1, y + size - 1}};
    std::array<MotionCell, 5> list{still_cell(two_references_)};
    int count = 0;
    for (const auto& [column, row] : spots) {
      if (known(column, row) != 0 && std::count(list.begin(), list.begin() + count, at(column, row)) == 0)
        list[count++] = at(column, row);
    }
    count = std::max(count, 1);
    const auto hit = static_cast<int>(std::find(list.begin(), list.begin() + count, cell) - list.begin());
    if (!coder_.flag(20 + depth * 3 + std::min(count - 1, 2), hit == count)) {
      int k = 0;
      while (k < count - 1 && coder_.flag(40 + std::min(count - 2, 2) * 4 + k, hit > k)) ++k;
      return list[k];
    }
    const bool second =
        count > 1 && coder_.flag(60, difference_rate(cell, list[1]) < difference_rate(cell, list[0]));
    return fresh(cell, list[second ? 1 : 0]);
  }

  MotionCell fresh(const MotionCell& cell, const MotionCell& predictor) {
    MotionMode mode = MotionMode::kPast;
    if (two_references_) {
      mode = MotionMode::kBoth;
      if (coder_.flag(predictor.mode != MotionMode::kBoth ? 62 : 61, cell.mode != MotionMode::kBoth)) {
        mode = coder_.flag(63 + static_cast<int>(predictor.mode), cell.mode == MotionMode::kPast)
                   ? MotionMode::kPast
                   : MotionMode::kFuture;
      }
    }
    int ax = cell.past_x - predictor.past_x;
    int ay = cell.past_y - predictor.past_y;
    int bx = cell.future_x - predictor.future_x;
    int by = cell.future_y - predictor.future_y;
    int& first_x = mode == MotionMode::kFuture ? bx : ax;
    int& first_y = mode == MotionMode::kFuture ? by : ay;
    first_x = number(70, first_x);
    first_y = number(first_x != 0 ? 90 : 80, first_y);
    if (mode == MotionMode::kBoth) {
      const int mirrored = coder_.flag(66, vector_rate(bx + ax, by + ay) < vector_rate(bx, by)) ? 1 : 0;
      bx = number(100 + 20 * mirrored, bx + mirrored * ax) - mirrored * ax;
      by = number(110 + 20 * mirrored, by + mirrored * ay) - mirrored * ay;
    }
    const MotionCell coded = make_cell(mode, predictor.past_x + ax, predictor.past_y + ay,
                                       predictor.future_x + bx, predictor.future_y + by);
    if (!within_vector_range(coded)) throw Error(ErrorKind::kDamaged, "a motion vector is out of range");
    return coded;
  }

  int number(int context, int value) {
    if (!coder_.flag(context, value != 0)) return 0;
    const int magnitude = std::abs(value);
    int bits = 0;
    while (bits < 15 && coder_.flag(context + 1 + std::min(bits, 8), magnitude >> (bits + 1) != 0)) ++bits;
    int coded = 1;
    while (bits-- > 0) coded = 2 * coded + (coder_.raw((magnitude >> bits & 1) != 0) ? 1 : 0);
    return coder_.raw(value < 0) ? -coded : coded;
  }

  Coder& coder_;
  std::span<Cell> field_;
  int columns_;
  int rows_;
  bool two_references_;
  std::vector<std::uint8_t> depths_;
};

}  // namespace nvc
