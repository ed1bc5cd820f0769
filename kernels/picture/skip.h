// Copied blocks, which keep their prediction. Each kernel computes one cell of its grid() at a time.
#pragma once

#include "kernels/picture/arithmetic.h"
#include "kernels/search/cost.h"

namespace nvc {

// Halves round up.
template <int kCount>
NVC_INLINE Samples<kCount> copied_run(const Prediction& prediction, int plane, int x, int y) {
  Samples<kCount> mean = prediction.past.run<kCount>(plane, x, y);
  const Samples<kCount> future = prediction.future.run<kCount>(plane, x, y);
  for (int i = 0; i < kCount; ++i)
    mean.values[i] = static_cast<Sample>((mean.values[i] + future.values[i] + 1) >> 1);
  return mean;
}

// For an encoder, before the network runs: how much of a prediction's squared error, in steps, lies in
// transform coefficients that are large enough to be coded.
struct ProspectArgs {
  Prediction prediction;
  PictureView source;
  float* prospects = nullptr;  // one for each cell

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(source); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    prospects[cell_y * grid().width + cell_x] =
        in_plane<kCellSize>(cell_x, cell_y, 0) +
        (in_plane<kCellSize / 2>(cell_x, cell_y, 1) + in_plane<kCellSize / 2>(cell_x, cell_y, 2));
  }

 private:
  template <int kSide>
  [[nodiscard]] NVC_INLINE float in_plane(int cell_x, int cell_y, int plane) const {
    // Both are tuned on held-out clips. Neighbours often share an error in the mean, which makes it cheaper.
    constexpr float kUncodedEnergy = 0.5F;
    constexpr float kMeanGain = 1.5F;
    constexpr int kCount = kSide * kSide;
    int values[kCount];
    NVC_UNROLL
    for (int y = 0; y < kSide; ++y) {
      const auto predicted = copied_run<kSide>(prediction, plane, kSide * cell_x, kSide * cell_y + y);
      const Samples<kSide> wanted = source.run<kSide>(plane, kSide * cell_x, kSide * cell_y + y);
      for (int x = 0; x < kSide; ++x) values[y * kSide + x] = wanted.values[x] - predicted.values[x];
    }
    // The Hadamard transform of a square is that of its samples in a row.
    NVC_UNROLL
    for (int span = 1; span < kCount; span *= 4) {
      NVC_UNROLL
      for (int i = 0; i < kCount / 4; ++i) {
        int* const first = values + i / span * 4 * span + i % span;
        hadamard(first[0], first[span], first[2 * span], first[3 * span]);
      }
    }
    const float scale = 1 / (kSide * prediction.step_at(cell_x, cell_y, plane));
    float sum = 0;
    NVC_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const float size = static_cast<float>(values[i]) * (i == 0 ? scale * kMeanGain : scale);
      sum += Math<float>::max(size * size - kUncodedEnergy, 0);
    }
    return sum;
  }
};

// For an encoder: how much less squared error a picture has than its prediction, in steps.
struct ImprovementArgs {
  Prediction prediction;
  PictureView source;
  PictureView picture;
  float* improvements = nullptr;  // one for each cell

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(source); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    improvements[cell_y * grid().width + cell_x] =
        in_plane<kCellSize>(cell_x, cell_y, 0) +
        (in_plane<kCellSize / 2>(cell_x, cell_y, 1) + in_plane<kCellSize / 2>(cell_x, cell_y, 2));
  }

 private:
  template <int kSide>
  [[nodiscard]] NVC_INLINE float in_plane(int cell_x, int cell_y, int plane) const {
    std::int64_t sum = 0;
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y) {
      int row_sum = 0;  // eight squares of 14 bits fit
      const auto predicted = copied_run<kSide>(prediction, plane, kSide * cell_x, y);
      const Samples<kSide> wanted = source.run<kSide>(plane, kSide * cell_x, y);
      const Samples<kSide> coded = picture.run<kSide>(plane, kSide * cell_x, y);
      for (int x = 0; x < kSide; ++x) {
        const int before = predicted.values[x] - wanted.values[x];
        const int after = coded.values[x] - wanted.values[x];
        row_sum += before * before - after * after;
      }
      sum += row_sum;
    }
    const float step = prediction.step_at(cell_x, cell_y, plane);
    return static_cast<float>(sum) / (step * step);
  }
};

// Normative.
struct CopyArgs {
  Prediction prediction;
  const std::uint8_t* copies = nullptr;  // a flag for each kStepBlock samples a side
  PictureView picture;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(picture); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    if (copies[step_block_of(picture, cell_x, cell_y)] == 0) return;
    copy<kCellSize>(cell_x, cell_y, 0);
    for (int plane = 1; plane < 3; ++plane) copy<kCellSize / 2>(cell_x, cell_y, plane);
  }

 private:
  template <int kSide>
  NVC_INLINE void copy(int cell_x, int cell_y, int plane) const {
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y)
      picture.run<kSide>(plane, kSide * cell_x, y) = copied_run<kSide>(prediction, plane, kSide * cell_x, y);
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

struct CopyKernels {
  void (*prospect)(Queue&, const ProspectArgs&);
  void (*improvement)(Queue&, const ImprovementArgs&);
  void (*copy)(Queue&, const CopyArgs&);
  void (*move_blocks)(Queue&, const MoveBlocksArgs&);
};

}  // namespace nvc
