// The normative arithmetic of the picture kernels. `T` is a float or a SIMD vector of them.
#pragma once

#include "kernels/picture/kernels.h"

namespace nvc {

NVC_INLINE Sample import_sample(std::uint8_t value) { return static_cast<Sample>(value << 6); }
NVC_INLINE Sample import_sample(std::uint16_t value) {
  return static_cast<Sample>(minimum<int>(value, 1023) << 4);
}
NVC_INLINE void export_sample(Sample sample, std::uint8_t& value) {
  value = minimum((sample + 32) >> 6, 255);
}
NVC_INLINE void export_sample(Sample sample, std::uint16_t& value) { value = (sample + 8) >> 4; }

NVC_INLINE constexpr int first_cell_channel(int plane) {
  return plane == 0 ? 0 : kCellLumaChannels + kChromaCellSize * kChromaCellSize * (plane - 1);
}

// Sums over one cell, for each plane, of L0 + L1 and of |L0 - L1|.
struct CellSums {
  int total[kPlanes] = {};
  int spread[kPlanes] = {};

  // Exact, as is every step before the last product in the features and the residual.
  [[nodiscard]] NVC_INLINE float mean(int plane) const {
    return static_cast<float>(total[plane]) * (plane == 0 ? 1.0F / 128 : 1.0F / 32);
  }
};

template <class T>
NVC_INLINE T predicted(T l0, T l1) {
  return (l0 + l1) * 0.5F;
}

constexpr int kUsedSideChannels = 16;  // the last four are zero

NVC_INLINE void side_features(const FeatureArgs& args, int x, int y, const CellSums& sums,
                              float (&side)[kUsedSideChannels]) {
  constexpr float kChromaGain = 1.2247449F;
  const int columns = args.side.width;
  const MotionCell& cell = args.motion[y * columns + x];
  const auto distance = [&](const MotionCell& other) {
    const int across = cell.l0_x - other.l0_x;
    const int down = cell.l0_y - other.l0_y;
    return static_cast<float>(maximum(across, -across) + maximum(down, -down));
  };
  const float jump = distance(args.motion[maximum(y - 1, 0) * columns + x]) +
                     distance(args.motion[y * columns + maximum(x - 1, 0)]);
  const float spread =
      static_cast<float>(sums.spread[0]) + static_cast<float>(sums.spread[1] + sums.spread[2]) * kChromaGain;
  side[0] = (sums.mean(0) - kSampleGrey) * (1.0F / 4096);
  side[1] = (sums.mean(1) - kSampleGrey) * (kChromaGain / 2048);
  side[2] = (sums.mean(2) - kSampleGrey) * (kChromaGain / 2048);
  side[3] = cell.mode == MotionMode::kL0 ? 1 : 0;
  side[4] = cell.mode == MotionMode::kL1 ? 1 : 0;
  side[5] = minimum(jump * 0.125F, 2.0F);
  side[6] = minimum(distance(MotionCell{}) * 0.25F, 1.0F);
  side[7] = minimum(spread / (args.prediction.step_at(x, y, 0) * kCellChannels), 4.0F);
  const float step = args.prediction.luma_step(x, y);
  side[8] = 2 * (step - args.prediction.step) / (step + args.prediction.step);
  const auto is_fraction = [](int component) { return (component & 3) != 0 ? 1 : 0; };
  side[9] = 0.25F * static_cast<float>(is_fraction(cell.l0_x) + is_fraction(cell.l0_y) +
                                       is_fraction(cell.l1_x) + is_fraction(cell.l1_y));
  side[10] = minimum(distance(make_cell(MotionMode::kL1, 0, 0, cell.l1_x, cell.l1_y)) * (1.0F / 16), 2.0F);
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

  NVC_INLINE Bases(const Cross<T>& l0, const Cross<T>& l1) : prediction(predicted(l0.centre, l1.centre)) {
    const T l0_across = l0.right - l0.left;
    const T l0_down = l0.down - l0.up;
    const T l1_across = l1.right - l1.left;
    const T l1_down = l1.down - l1.up;
    const T around = l0.left + l0.right + l0.up + l0.down + l1.left + l1.right + l1.up + l1.down;
    values[0] = l0.centre - l1.centre;
    values[1] = (l0_across + l1_across) * 0.25F;
    values[2] = (l0_down + l1_down) * 0.25F;
    values[3] = around * 0.125F - prediction;
    values[4] = (l0_across - l1_across) * 0.5F;
    values[5] = (l0_down - l1_down) * 0.5F;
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
