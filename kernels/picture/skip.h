// Skip blocks, which keep their prediction. Each kernel computes one cell of its grid() at a time.
#pragma once

#include "kernels/picture/arithmetic.h"

namespace nvc {

// Halves round up.
template <class Int>
NVC_INLINE Int skipped_mean(Int l0, Int l1) {
  return (l0 + l1 + 1) >> 1;
}

template <int kCount>
NVC_INLINE Samples<kCount> skipped_run(const Prediction& prediction, int plane, int x, int y) {
  Samples<kCount> mean = prediction.l0.run<kCount>(plane, x, y);
  const Samples<kCount> l1 = prediction.l1.run<kCount>(plane, x, y);
  for (int i = 0; i < kCount; ++i)
    mean.values[i] = static_cast<Sample>(skipped_mean<int>(mean.values[i], l1.values[i]));
  return mean;
}

// Normative. Writes the prediction into the skip blocks.
struct SkipArgs {
  Prediction prediction;
  const std::uint8_t* skips = nullptr;  // a flag for each kStepBlock samples a side
  PictureView picture;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(picture); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    if (skips[step_block_of(picture, cell_x, cell_y)] == 0) return;
    copy<kCellSize>(cell_x, cell_y, 0);
    for (int plane = 1; plane < kPlanes; ++plane) copy<kChromaCellSize>(cell_x, cell_y, plane);
  }

 private:
  template <int kSide>
  NVC_INLINE void copy(int cell_x, int cell_y, int plane) const {
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y)
      picture.run<kSide>(plane, kSide * cell_x, y) = skipped_run<kSide>(prediction, plane, kSide * cell_x, y);
  }
};

// Normative. Fills each block of a tensor of cells from some block of another, which has as many across.
// A cell that the other lacks is zero.
struct MoveBlocksArgs {
  struct alignas(16) Piece {
    std::uint64_t halves[2];
  };

  TensorView from;
  TensorView to;
  const std::int32_t* origins = nullptr;  // for each block of `to`; -1 for none

  [[nodiscard]] NVC_INLINE int pieces_per_cell() const {
    return to.channels * element_bytes(to.element) / static_cast<int>(sizeof(Piece));
  }
  [[nodiscard]] NVC_INLINE CellGrid grid() const { return {to.width * pieces_per_cell(), to.height}; }
  NVC_INLINE void compute(int piece, int y) const {
    constexpr int kCells = kStepBlock / kCellSize;
    const int columns = ceil_div(to.width, kCells);
    const int block_pieces = kCells * pieces_per_cell();
    const int origin = origins[y / kCells * columns + piece / block_pieces];
    const int from_piece = origin % columns * block_pieces + piece % block_pieces;
    const int from_y = origin / columns * kCells + y % kCells;
    const int from_pitch = from.width * pieces_per_cell();
    const bool exists = origin >= 0 && from_piece < from_pitch && from_y < from.height;
    static_cast<Piece*>(to.data)[row_offset(y, grid().width) + piece] =
        exists ? static_cast<const Piece*>(from.data)[row_offset(from_y, from_pitch) + from_piece] : Piece{};
  }
};

class Queue;

struct SkipKernels {
  void (*predict)(Queue&, const SkipArgs&);
  void (*move_blocks)(Queue&, const MoveBlocksArgs&);
};

}  // namespace nvc
