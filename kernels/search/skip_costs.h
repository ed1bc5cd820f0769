// What the encoder measures to choose skip blocks. Each kernel computes one cell of its grid() at a time.
#pragma once

#include "kernels/picture/skip.h"
#include "kernels/search/cost.h"

namespace nvc {

// Before the network runs: how much of a prediction's squared error, in squared steps, lies in
// transform coefficients that are large enough to be coded.
struct CodedEnergyArgs {
  Prediction prediction;
  PictureView source;
  float* energies = nullptr;  // one for each cell

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(source); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    energies[cell_y * grid().width + cell_x] =
        in_plane<kCellSize>(cell_x, cell_y, 0) +
        (in_plane<kChromaCellSize>(cell_x, cell_y, 1) + in_plane<kChromaCellSize>(cell_x, cell_y, 2));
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
      const auto predicted = skipped_run<kSide>(prediction, plane, kSide * cell_x, kSide * cell_y + y);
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

// After it has run: how much less squared error a picture has than its prediction, in squared steps.
struct CodingGainArgs {
  Prediction prediction;
  PictureView source;
  PictureView picture;
  float* gains = nullptr;  // one for each cell

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(source); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    gains[cell_y * grid().width + cell_x] =
        in_plane<kCellSize>(cell_x, cell_y, 0) +
        (in_plane<kChromaCellSize>(cell_x, cell_y, 1) + in_plane<kChromaCellSize>(cell_x, cell_y, 2));
  }

 private:
  template <int kSide>
  [[nodiscard]] NVC_INLINE float in_plane(int cell_x, int cell_y, int plane) const {
    std::int64_t sum = 0;
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y) {
      int row_sum = 0;  // eight squares of 14 bits fit
      const auto predicted = skipped_run<kSide>(prediction, plane, kSide * cell_x, y);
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

}  // namespace nvc
