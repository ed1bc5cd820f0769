// The normative arithmetic of the picture kernels. `T` is a float or a SIMD vector of them.
#pragma once

#include "kernels/picture/kernels.h"

namespace nvc {

NVC_INLINE Sample import_sample(std::uint8_t level) { return static_cast<Sample>(level << 6); }
NVC_INLINE Sample import_sample(std::uint16_t level) {
  return static_cast<Sample>(minimum<int>(level, 1023) << 4);
}
NVC_INLINE void export_sample(Sample sample, std::uint8_t& level) {
  level = minimum((sample + 32) >> 6, 255);
}
NVC_INLINE void export_sample(Sample sample, std::uint16_t& level) { level = (sample + 8) >> 4; }

NVC_INLINE constexpr int cell_side(int plane) { return plane == 0 ? kCellSize : kCellSize / 2; }
NVC_INLINE constexpr int first_cell_channel(int plane) {
  return plane == 0 ? 0 : kCellLumaChannels + 16 * (plane - 1);
}

// Sums over one cell, for each plane, of past + future and of |past - future|.
struct CellSums {
  int total[3] = {};
  int spread[3] = {};

  // Exact, as is every step before the last product in the features and the residual.
  [[nodiscard]] NVC_INLINE float mean(int plane) const {
    return static_cast<float>(total[plane]) * (plane == 0 ? 1.0F / 128 : 1.0F / 32);
  }
};

template <class T>
NVC_INLINE T predicted(T past, T future) {
  return (past + future) * 0.5F;
}

constexpr int kUsedSideChannels = 16;  // the last four are zero

NVC_INLINE void side_features(const FeatureArgs& args, int x, int y, const CellSums& sums,
                              float (&side)[kUsedSideChannels]) {
  constexpr float kChromaGain = 1.2247449F;
  const int columns = args.side.width;
  const MotionCell& cell = args.motion[y * columns + x];
  const auto distance = [&](const MotionCell& other) {
    const int across = cell.past_x - other.past_x;
    const int down = cell.past_y - other.past_y;
    return static_cast<float>(maximum(across, -across) + maximum(down, -down));
  };
  const float jump = distance(args.motion[maximum(y - 1, 0) * columns + x]) +
                     distance(args.motion[y * columns + maximum(x - 1, 0)]);
  const float spread =
      static_cast<float>(sums.spread[0]) + static_cast<float>(sums.spread[1] + sums.spread[2]) * kChromaGain;
  side[0] = (sums.mean(0) - kSampleGrey) * (1.0F / 4096);
  side[1] = (sums.mean(1) - kSampleGrey) * (kChromaGain / 2048);
  side[2] = (sums.mean(2) - kSampleGrey) * (kChromaGain / 2048);
  side[3] = cell.mode == MotionMode::kPast ? 1 : 0;
  side[4] = cell.mode == MotionMode::kFuture ? 1 : 0;
  side[5] = minimum(jump * 0.125F, 2.0F);
  side[6] = minimum(distance(MotionCell{}) * 0.25F, 1.0F);
  side[7] = minimum(spread / (args.prediction.step_at(x, y, 0) * kCellChannels), 4.0F);
  const float step = args.prediction.luma_step(x, y);
  side[8] = 2 * (step - args.prediction.step) / (step + args.prediction.step);
  const auto is_fraction = [](int component) { return (component & 3) != 0 ? 1 : 0; };
  side[9] = 0.25F * static_cast<float>(is_fraction(cell.past_x) + is_fraction(cell.past_y) +
                                       is_fraction(cell.future_x) + is_fraction(cell.future_y));
  side[10] = minimum(
      distance(make_cell(MotionMode::kFuture, 0, 0, cell.future_x, cell.future_y)) * (1.0F / 16), 2.0F);
  side[11] = minimum(distance(MotionCell{}) * (1.0F / 64), 2.0F);
  side[12] = side[13] = side[14] = side[15] = 0;
}

// A sample and its neighbours, which repeat at the padded picture's edges.
template <class T>
struct Cross {
  T centre, left, right, up, down;
};

NVC_INLINE Cross<float> load_cross(const PictureView& picture, int plane, int x, int y) {
  const auto at = [&](int column, int row) { return static_cast<float>(picture.row(plane, row)[column]); };
  return {at(x, y), at(maximum(x - 1, 0), y), at(minimum(x + 1, picture.plane_width(plane) - 1), y),
          at(x, maximum(y - 1, 0)), at(x, minimum(y + 1, picture.plane_height(plane) - 1))};
}

// The references' difference; the prediction's two slopes and Laplacian; the difference's two slopes.
template <class T>
struct Bases {
  T prediction;
  T values[kBases];

  NVC_INLINE Bases(const Cross<T>& past, const Cross<T>& future)
      : prediction(predicted(past.centre, future.centre)) {
    const T past_across = past.right - past.left;
    const T past_down = past.down - past.up;
    const T future_across = future.right - future.left;
    const T future_down = future.down - future.up;
    const T around =
        past.left + past.right + past.up + past.down + future.left + future.right + future.up + future.down;
    values[0] = past.centre - future.centre;
    values[1] = (past_across + future_across) * 0.25F;
    values[2] = (past_down + future_down) * 0.25F;
    values[3] = around * 0.125F - prediction;
    values[4] = (past_across - future_across) * 0.5F;
    values[5] = (past_down - future_down) * 0.5F;
  }

  [[nodiscard]] NVC_INLINE T mix(const T (&gates)[kBases]) const {
    T sum = prediction;
    for (int basis = 0; basis < kBases; ++basis) sum = Math<T>::fma(values[basis], gates[basis], sum);
    return sum;
  }
};

template <class T>
NVC_INLINE T limit_gate(T gate) {
  return clamp_float(gate, -1, 1);
}

// The result is then rounded to the nearest integer, ties to even.
template <class T>
NVC_INLINE T add_residual(T prediction, T residual, float step_in_samples) {
  return clamp_float(Math<T>::fma(residual, Math<T>::splat(step_in_samples), prediction), 0, kSampleMax);
}

// Sums down one column of a quarter. A quarter's columns are then added as (0 + 1) + (2 + 3).
template <class T>
struct FitSums {
  T products[kBases] = {};
  T energies[kBases] = {};

  NVC_INLINE void add(const Bases<T>& bases, T error) {
    for (int basis = 0; basis < kBases; ++basis) {
      products[basis] = Math<T>::fma(bases.values[basis], error, products[basis]);
      energies[basis] = Math<T>::fma(bases.values[basis], bases.values[basis], energies[basis]);
    }
  }
};

template <class T>
NVC_INLINE T fitted_gate(T products, T energies, float step_in_samples) {
  return products / (energies + step_in_samples * step_in_samples);
}

NVC_INLINE float fitted_gate(const FitSums<float> (&columns)[4], int b, float step_in_samples) {
  return fitted_gate(
      (columns[0].products[b] + columns[1].products[b]) + (columns[2].products[b] + columns[3].products[b]),
      (columns[0].energies[b] + columns[1].energies[b]) + (columns[2].energies[b] + columns[3].energies[b]),
      step_in_samples);
}

}  // namespace nvc
