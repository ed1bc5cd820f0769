// What the encoder measures to choose skip blocks. Each kernel computes one cell of its grid() at a time, or
// one in each lane.
#pragma once

#include "kernels/picture/skip.h"
#include "kernels/search/cost.h"
#include "kernels/search/one_cell.h"

namespace nvc {

// A row of the source, less what a skip block would hold.
template <class Cells, class Int, int kSide>
NVC_INLINE void load_skipped_error(const Prediction& prediction, const Int (&source)[kSide], int plane, int x,
                                   int y, Int* errors) {
  Int l0[kSide];
  Int l1[kSide];
  Cells::load(prediction.l0, plane, x, y, l0);
  Cells::load(prediction.l1, plane, x, y, l1);
  for (int i = 0; i < kSide; ++i) errors[i] = source[i] - skipped_mean(l0[i], l1[i]);
}

// Before the network runs: how much of a prediction's squared error, in squared steps, lies in
// transform coefficients that are large enough to be coded.
struct CodedEnergyArgs {
  Prediction prediction;
  PictureView source;
  float* energies = nullptr;  // one for each cell

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(source); }
  template <class Cells = OneCell>
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    const auto sums =
        in_plane<Cells, kCellSize>(cell_x, cell_y, 0) + (in_plane<Cells, kChromaCellSize>(cell_x, cell_y, 1) +
                                                         in_plane<Cells, kChromaCellSize>(cell_x, cell_y, 2));
    for (int lane = 0; lane < Cells::kLanes; ++lane)
      energies[cell_y * grid().width + cell_x + lane] = Cells::in_lane(sums, lane);
  }

 private:
  template <class Cells, int kSide>
  [[nodiscard]] NVC_INLINE typename Cells::Real in_plane(int cell_x, int cell_y, int plane) const {
    using Int = typename Cells::Int;
    using Real = typename Cells::Real;
    // Both are tuned on held-out clips. Neighbours often share an error in the mean, which makes it cheaper.
    constexpr float kUncodedEnergy = 0.5F;
    constexpr float kMeanGain = 1.5F;
    constexpr int kCount = kSide * kSide;
    Int values[kCount];
    NVC_UNROLL
    for (int y = 0; y < kSide; ++y) {
      Int wanted[kSide];
      Cells::load(source, plane, kSide * cell_x, kSide * cell_y + y, wanted);
      load_skipped_error<Cells>(prediction, wanted, plane, kSide * cell_x, kSide * cell_y + y,
                                values + y * kSide);
    }
    // The Hadamard transform of a square is that of its samples in a row.
    NVC_UNROLL
    for (int span = 1; span < kCount; span *= 4) {
      NVC_UNROLL
      for (int i = 0; i < kCount / 4; ++i) {
        Int* const first = values + i / span * 4 * span + i % span;
        hadamard(first[0], first[span], first[2 * span], first[3 * span]);
      }
    }
    const Real scale = 1 / (kSide * Cells::template gather<Real>([&](int lane) {
                              return prediction.step_at(cell_x + lane, cell_y, plane);
                            }));
    Real sum{};
    NVC_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Real size = Cells::real(values[i]) * (i == 0 ? scale * kMeanGain : scale);
      sum += Math<Real>::max(size * size - kUncodedEnergy, Real{});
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
  template <class Cells = OneCell>
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    const auto sums =
        in_plane<Cells, kCellSize>(cell_x, cell_y, 0) + (in_plane<Cells, kChromaCellSize>(cell_x, cell_y, 1) +
                                                         in_plane<Cells, kChromaCellSize>(cell_x, cell_y, 2));
    for (int lane = 0; lane < Cells::kLanes; ++lane)
      gains[cell_y * grid().width + cell_x + lane] = Cells::in_lane(sums, lane);
  }

 private:
  template <class Cells, int kSide>
  [[nodiscard]] NVC_INLINE typename Cells::Real in_plane(int cell_x, int cell_y, int plane) const {
    using Int = typename Cells::Int;
    Int row_sums[kSide] = {};  // eight squares of 14 bits fit
    NVC_UNROLL
    for (int y = 0; y < kSide; ++y) {
      Int wanted[kSide];
      Int before[kSide];
      Int coded[kSide];
      Cells::load(source, plane, kSide * cell_x, kSide * cell_y + y, wanted);
      load_skipped_error<Cells>(prediction, wanted, plane, kSide * cell_x, kSide * cell_y + y, before);
      Cells::load(picture, plane, kSide * cell_x, kSide * cell_y + y, coded);
      for (int x = 0; x < kSide; ++x) {
        const Int after = coded[x] - wanted[x];
        row_sums[y] += before[x] * before[x] - after * after;
      }
    }
    return Cells::template gather<typename Cells::Real>([&](int lane) {
      std::int64_t sum = 0;
      NVC_UNROLL
      for (const Int& row_sum : row_sums) sum += Cells::in_lane(row_sum, lane);
      const float step = prediction.step_at(cell_x + lane, cell_y, plane);
      return static_cast<float>(sum) / (step * step);
    });
  }
};

}  // namespace nvc
