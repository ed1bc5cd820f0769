// The normative arithmetic of derived fields, from which a cell's vectors may count. Each kernel computes one
// cell of its grid() at a time. See docs/motion.md.
#pragma once

#include "kernels/motion/bilateral.h"

namespace nvc {

// A field in the making.
struct MatchedField {
  MatchedCell* cells = nullptr;
  CellGrid grid{};

  // Beyond its edges, the edge cells repeat.
  [[nodiscard]] NVC_INLINE MatchedCell& at(int x, int y) const { return cells[clamped_index(grid, x, y)]; }
};

// Carries a reference's field to this frame, as if all things kept their speed.
struct ProjectArgs {
  static constexpr int kScaleBits = 16;

  const MotionCell* parent = nullptr;  // null stands for a still field
  MatchedField output;
  // What turns the parent's L0 and L1 vector (the first index) into this frame's.
  std::int32_t scales[2][2] = {};
  bool parent_is_l1 = false;
  bool prefers_l1 = false;  // of a parent's cell that has both vectors
  bool shares_l1 = false;   // both frames have the same L1, and it lies in the past
  bool two_references = false;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return output.grid; }
  NVC_INLINE void compute(int x, int y) const {
    MotionCell cell = still_cell(two_references);
    // A fixed-point iteration finds the parent's cell that moves here, so there are no holes to fill.
    for (int round = 0; parent != nullptr && round < 3; ++round) {
      const auto cells = [&](int l0, int l1) {
        return rounding_shift(parent_is_l1 ? l1 : l0, kCellSpanBits);
      };
      cell = scaled(
          parent[clamped_index(grid(), x + cells(cell.l0_x, cell.l1_x), y + cells(cell.l0_y, cell.l1_y))]);
    }
    output.at(x, y) = {cell};
  }

 private:
  [[nodiscard]] NVC_INLINE MotionCell scaled(const MotionCell& from) const {
    const bool by_l1 = from.mode == MotionMode::kBoth ? prefers_l1 : from.mode == MotionMode::kL1;
    const auto component = [&](int l0, int l1, int side) {
      const std::int64_t product =
          std::int64_t{by_l1 ? l1 : l0} * (by_l1 ? scales[1][side] : scales[0][side]);
      return static_cast<int>(nearest_quotient<std::int64_t>(product, 1 << kScaleBits));
    };
    const int l0_x = component(from.l0_x, from.l1_x, 0);
    const int l0_y = component(from.l0_y, from.l1_y, 0);
    const bool chains = shares_l1 && from.mode != MotionMode::kL0;
    return clamped_cell(still_cell(two_references).mode, l0_x, l0_y,
                        chains ? l0_x + from.l1_x : component(from.l0_x, from.l1_x, 1),
                        chains ? l0_y + from.l1_y : component(from.l0_y, from.l1_y, 1));
  }
};

// Bilateral matching: each cell takes the vectors, its own or a neighbour's, by which the references agree
// best, and measures what is left.
struct MatchArgs {
  MatchedField input;
  MatchedField output;
  PictureView l0;
  PictureView l1;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return output.grid; }
  template <class Windows = PlainWindows>
  NVC_INLINE void compute(int x, int y) const {
    constexpr int kReach = 3;
    const MotionCell own = input.at(x, y).motion;
    MatchedCell best{own};
    int least = INT32_MAX;
    MotionCell last = own;
    // Its own, then those to the left, right, above and below.
    for (int k = 0; k < 5 && leaves_picture(grid(), x, y, own) == 0; ++k) {
      const int step = k % 2 == 0 ? kReach : -kReach;
      const MotionCell cell = k == 0 ? own : (k < 3 ? input.at(x + step, y) : input.at(x, y + step)).motion;
      if (k > 0 && (is_near(cell, own) || is_near(cell, last) || leaves_picture(grid(), x, y, cell) != 0))
        continue;
      last = cell;
      const Windows windows(l0, l1, x, y, cell);
      // Its own vectors have a head start.
      const int cost = windows.absolute_difference() * (k == 0 ? 15 : 16);
      if (cost >= least) continue;
      least = cost;
      best = {cell, normalised(windows.flow_sums())};
    }
    output.at(x, y) = best;
  }

 private:
  // Optical flow covers so small a step.
  static NVC_INLINE bool is_near(const MotionCell& a, const MotionCell& b) {
    return magnitude(a.l0_x - b.l0_x) + magnitude(a.l0_y - b.l0_y) < 3;
  }
};

// A B frame's cell that leaves just one of the references takes the other alone. It keeps both vectors.
NVC_INLINE MotionCell avoiding_edges(MotionCell cell, const CellGrid& grid, int x, int y) {
  const unsigned left = leaves_picture(grid, x, y, cell);
  if (left == 1) cell.mode = MotionMode::kL1;
  if (left == 2) cell.mode = MotionMode::kL0;
  return cell;
}

// Smooths a field but for its edges, and takes a step of optical flow where the cells were matched: least
// squares over 3x3 cells, of which each pulls towards where its own references would agree.
struct SmoothArgs {
  static constexpr int kEdge = 32;
  static constexpr int kStiffness = 16;

  MatchedField input;
  MotionCell* output = nullptr;
  bool is_b_frame = false;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return input.grid; }
  NVC_INLINE void compute(int x, int y) const {
    const MotionCell own = input.at(x, y).motion;
    // Flow tells about the difference of the two vectors, but not about their sum.
    FlowTerms<int> total{};
    int weights = 0;
    int sum_x = 0;
    int sum_y = 0;
    NVC_UNROLL
    for (int k = 0; k < 9; ++k) {
      const MatchedCell other = input.at(x + k % 3 - 1, y + k / 3 - 1);
      const MotionCell& cell = other.motion;
      const FlowTerms<std::int16_t>& flow = other.flow;
      const int apart_x = cell.l0_x - own.l0_x - (cell.l1_x - own.l1_x);
      const int apart_y = cell.l0_y - own.l0_y - (cell.l1_y - own.l1_y);
      const int along_x = cell.l0_x - own.l0_x + (cell.l1_x - own.l1_x);
      const int along_y = cell.l0_y - own.l0_y + (cell.l1_y - own.l1_y);
      const int distance = magnitude(apart_x) + magnitude(apart_y) + magnitude(along_x) + magnitude(along_y);
      const int weight = maximum(kEdge - distance, 0) * (k % 3 == 1 ? 3 : 2) * (k / 3 == 1 ? 3 : 2);
      const int xx = weight * (flow.xx + kStiffness);
      const int xy = weight * flow.xy;
      const int yy = weight * (flow.yy + kStiffness);
      total = {total.xx + xx, total.xy + xy, total.yy + yy,
               total.x + xx * apart_x + xy * apart_y - weight * flow.x * 5 / 2,
               total.y + xy * apart_x + yy * apart_y - weight * flow.y * 5 / 2};
      weights += weight;
      sum_x += weight * along_x;
      sum_y += weight * along_y;
    }
    solve(x, y, own, total, weights, sum_x, sum_y);
  }

  NVC_INLINE void solve(int x, int y, const MotionCell& own, const FlowTerms<int>& total, int weights,
                        int sum_x, int sum_y) const {
    // The stiffness keeps the determinant above zero.
    const auto cross = [](std::int64_t a, int b, std::int64_t c, int d) { return a * b - c * d; };
    const std::int64_t determinant = cross(total.xx, total.yy, total.xy, total.xy);
    // In eighths of a quarter pel.
    const auto solved = [&](std::int64_t numerator) {
      return static_cast<int>(clamped<std::int64_t>(8 * numerator / determinant, -128, 128));
    };
    const int apart_x = solved(cross(total.yy, total.x, total.xy, total.y));
    const int apart_y = solved(cross(total.xx, total.y, total.xy, total.x));
    const int along_x = 8 * sum_x / weights;
    const int along_y = 8 * sum_y / weights;
    const MotionCell cell = clamped_cell(own.mode, own.l0_x + nearest_quotient(along_x + apart_x, 16),
                                         own.l0_y + nearest_quotient(along_y + apart_y, 16),
                                         own.l1_x + nearest_quotient(along_x - apart_x, 16),
                                         own.l1_y + nearest_quotient(along_y - apart_y, 16));
    output[y * grid().width + x] = is_b_frame ? avoiding_edges(cell, grid(), x, y) : cell;
  }
};

// The terms of GlobalMotion at a cell, in 65536ths. They are orthogonal, and about equally large.
struct GlobalTerms {
  static constexpr int kBits = 16;

  NVC_INLINE GlobalTerms(const CellGrid& grid, int x, int y) {
    constexpr int kOne = 4096;
    const int u = (2 * x + 1 - grid.width) * kOne / grid.width;
    const int v = (2 * y + 1 - grid.height) * kOne / grid.height;
    constexpr int kThird = (1 << kBits) / 3;
    const int terms[] = {1 << (kBits - 2),     8 * u, 8 * v, u * v >> 8, (u * u >> 8) - kThird,
                         (v * v >> 8) - kThird};
    for (int k = 0; k < GlobalMotion::kTerms; ++k) at[k] = terms[k];
  }

  int at[GlobalMotion::kTerms];
};

NVC_INLINE MotionCell global_cell(const GlobalMotion& motion, bool two_references, const CellGrid& grid,
                                  int x, int y) {
  const GlobalTerms terms(grid, x, y);
  std::int64_t sums[4] = {};
  NVC_UNROLL
  for (int i = 0; i < 4 * GlobalMotion::kTerms; ++i)
    sums[i % 4] += std::int64_t{motion.coefficients[i % 4][i / 4]} * terms.at[i / 4];
  const auto rounded = [](std::int64_t sum) {
    return static_cast<int>(rounding_shift(sum, GlobalTerms::kBits));
  };
  // The mean of two predictions needs the sum of their vectors to be right, more than either one.
  return clamped_cell(still_cell(two_references).mode, rounded(sums[0]), rounded(sums[1]),
                      rounded(sums[0] + sums[2]) - rounded(sums[0]),
                      rounded(sums[1] + sums[3]) - rounded(sums[1]));
}

struct GlobalFieldArgs {
  GlobalMotion motion;
  MotionCell* output = nullptr;
  CellGrid cells{};
  bool two_references = false;
  bool is_b_frame = false;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cells; }
  NVC_INLINE void compute(int x, int y) const {
    const MotionCell cell = global_cell(motion, two_references, cells, x, y);
    output[y * cells.width + x] = is_b_frame ? avoiding_edges(cell, cells, x, y) : cell;
  }
};

// Makes all of a field's vectors count from zero.
struct ResolveArgs {
  DerivedFields derived;
  MotionCell* field = nullptr;
  MotionCell* copy = nullptr;
  CellGrid cells{};

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cells; }
  NVC_INLINE void compute(int x, int y) const {
    const int at = y * cells.width + x;
    copy[at] = field[at] = derived.resolved(field[at], at);
  }
};

}  // namespace nvc
