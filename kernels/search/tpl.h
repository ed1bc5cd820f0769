// Temporal dependency model (TPL, like x265's cutree): estimates how much of each 8x8 cell later frames
// inherit, so that the QP can fall where the bits are reused. A cell's TPL weight is one plus that.
#pragma once

#include "kernels/search/lookahead.h"

namespace nvc {

// What one cell of a reference receives from one frame. Its integers make the order of arrival immaterial.
struct TplReceipt {
  static constexpr float kUnit = 4096;

  std::uint64_t shares;   // inherited in the upper half, and referenced in the lower
  std::uint64_t largest;  // the largest inherited share in the upper half, and its vector in the lower

  NVC_INLINE void add(float inherited, float referenced, int x, int y) {
    // No share is negative, so a half rounds it.
    const float units[2] = {inherited * kUnit + 0.5F, referenced * kUnit + 0.5F};
    const auto upper = static_cast<std::uint64_t>(units[0]) << 32U;
    const std::uint64_t both = upper + static_cast<std::uint64_t>(units[1]);
    const std::uint64_t entry = upper == 0 ? 0 : upper | static_cast<std::uint32_t>(y) << 16U | (x & 0xFFFF);
#ifdef __CUDA_ARCH__
    atomicAdd(reinterpret_cast<unsigned long long*>(&shares), both);
    atomicMax(reinterpret_cast<unsigned long long*>(&largest), entry);
#else
    shares += both;
    largest = maximum(largest, entry);
#endif
  }
};

// Passes each cell's weight back along its vectors. The grid has the cells twice, for L0 and then for L1. On
// a CPU, one thread must take all of a side.
struct TplScatterArgs {
  CellGrid cells{};
  const MotionCell* field = nullptr;
  const CellStatistics* statistics = nullptr;
  const float* inherited = nullptr;  // from this frame, by later ones
  float boost = 1;                   // of its weights
  TplReceipt* receipts = nullptr;    // zeroed, and shaped as the grid

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return {cells.width, 2 * cells.height}; }
  NVC_INLINE void compute(int cell_x, int grid_y) const {
    const bool to_l1 = grid_y >= cells.height;
    const int first_row = to_l1 ? cells.height : 0;
    const int at = (grid_y - first_row) * cells.width + cell_x;
    const MotionCell cell = field[at];
    if (cell.mode == (to_l1 ? MotionMode::kL0 : MotionMode::kL1)) return;
    const int move_x = to_l1 ? cell.l1_x : cell.l0_x;
    const int move_y = to_l1 ? cell.l1_y : cell.l0_y;
    const int x = cell_x * kCellSpan + move_x;
    const int y = (grid_y - first_row) * kCellSpan + move_y;
    const float weight = (1 + inherited[at]) * boost * (cell.mode == MotionMode::kBoth ? 0.5F : 1);
    const float kept = static_cast<float>(statistics[at].inherited) * (1.0F / 65535);
    const auto overlap = [](int start, int corner) {
      return corner != 0 ? start & (kCellSpan - 1) : kCellSpan - (start & (kCellSpan - 1));
    };
    for (int corner = 0; corner < 4; ++corner) {
      const int column = (x >> kCellSpanBits) + corner % 2;
      const int row = (y >> kCellSpanBits) + corner / 2;
      if (column < 0 || column >= cells.width || row < 0 || row >= cells.height) continue;
      const int area = overlap(x, corner % 2) * overlap(y, corner / 2);
      const float share = weight * static_cast<float>(area) * (1.0F / (kCellSpan * kCellSpan));
      receipts[(first_row + row) * cells.width + column].add(share * kept, share, move_x, move_y);
    }
  }
};

// Credits the references with their receipts, and gives the temporal filter its way back to them.
struct TplGatherArgs {
  CellGrid cells{};
  const TplReceipt* receipts = nullptr;
  float* inherited[2] = {};  // of L0 and of L1, which may be the same frame
  // Into the frame: `l0_x` and `l0_y` from L0, the others from L1.
  MotionCell* way_back = nullptr;
  // How much of the frame's uncoded residual L0's cells should take on, and then L1's, in 256ths.
  std::uint8_t* gains = nullptr;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cells; }
  NVC_INLINE void compute(int x, int y) const {
    // The way back is only approximate, so a reference never takes on all of a residual.
    constexpr float kFullGain = 205;
    const int at = y * cells.width + x;
    int back[2][2] = {};
    NVC_UNROLL
    for (int side = 0; side < 2; ++side) {
      const TplReceipt receipt = receipts[side * cells.size() + at];
      const auto share = [&](unsigned shift) {
        return static_cast<float>(static_cast<std::uint32_t>(receipt.shares >> shift)) / TplReceipt::kUnit;
      };
      // The reference moves towards the mean of all that it stands for, by their weights.
      const float pull = (share(32) + share(0)) / 2;
      gains[side * cells.size() + at] =
          static_cast<std::uint8_t>(kFullGain * pull / (1 + inherited[side][at] + pull));
      inherited[side][at] += share(32);
      back[side][0] = -static_cast<std::int16_t>(receipt.largest);
      back[side][1] = -static_cast<std::int16_t>(receipt.largest >> 16U);
    }
    way_back[at] = make_cell(MotionMode::kBoth, back[0][0], back[0][1], back[1][0], back[1][1]);
  }
};

}  // namespace nvc
