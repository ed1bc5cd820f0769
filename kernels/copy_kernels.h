// Copied blocks, which keep their prediction. Each kernel computes one cell of its grid() at a time.
#pragma once

#include "kernels/picture_arithmetic.h"

namespace nvc {

// Halves round up.
NVC_INLINE int copied_sample(const Prediction& prediction, int plane, int x, int y) {
  return (prediction.past.row(plane, y)[x] + prediction.future.row(plane, y)[x] + 1) >> 1;
}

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
      NVC_UNROLL
      for (int i = 0; i < kSide; ++i) {
        const int x = kSide * cell_x + i;
        const int before = copied_sample(prediction, plane, x, y) - source.row(plane, y)[x];
        const int after = picture.row(plane, y)[x] - source.row(plane, y)[x];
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
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y) {
      for (int x = kSide * cell_x; x < kSide * (cell_x + 1); ++x)
        picture.row(plane, y)[x] = static_cast<Sample>(copied_sample(prediction, plane, x, y));
    }
  }
};

class Queue;

struct CopyKernels {
  void (*improvement)(Queue&, const ImprovementArgs&);
  void (*copy)(Queue&, const CopyArgs&);
};

}  // namespace nvc
