// The lookahead's kernels: TPL statistics, and the motion-compensated temporal filter.
#pragma once

#include "kernels/motion/filter.h"
#include "kernels/search/cost.h"

namespace nvc {

struct alignas(8) CellStatistics {
  // The share of a reference's coding error that would stay in this cell, in 65535ths.
  std::uint16_t inherited;
  // Estimates in 16ths of a bit, of the luma with and without its prediction.
  std::uint16_t inter_bits;
  std::uint16_t intra_bits;
  std::uint16_t padding;
};

// A source picture and its two motion-compensated neighbours, in patches of 4x4 samples.
struct PredictedSource {
  PictureView source;
  PictureView l0;
  PictureView l1;
  float threshold = 1;  // in 8-bit sample values: a residual's coefficients below this would not be coded

  struct Coefficients {
    int at[kPatch][kPatch];

    // Twice in a row multiplies by 16.
    NVC_INLINE void transform() {
      NVC_UNROLL
      for (auto& row : at) hadamard(row[0], row[1], row[2], row[3]);
      NVC_UNROLL
      for (int x = 0; x < kPatch; ++x) hadamard(at[0][x], at[1][x], at[2][x], at[3][x]);
    }
  };

  // Of twice the source, less twice the prediction if `residual`.
  [[nodiscard]] NVC_INLINE Coefficients coefficients(int plane, int left, int top, bool residual) const {
    Coefficients patch;
    NVC_UNROLL
    for (int y = 0; y < kPatch; ++y) {
      const Samples<kPatch> own = source.run<kPatch>(plane, left, top + y);
      const auto before = residual ? l0.run<kPatch>(plane, left, top + y) : Samples<kPatch>{};
      const auto after = residual ? l1.run<kPatch>(plane, left, top + y) : Samples<kPatch>{};
      for (int x = 0; x < kPatch; ++x)
        patch.at[y][x] = 2 * own.values[x] - before.values[x] - after.values[x];
    }
    patch.transform();
    return patch;
  }

  // One for a coefficient of zero, and two at the threshold.
  [[nodiscard]] NVC_INLINE float energy(int coefficient) const {
    const float ratio = static_cast<float>(coefficient) * (1 / (threshold * 2 * kPatch * 64));
    return ratio * ratio + 1;
  }
};

// Each of these computes one cell of its grid() at a time.

struct MeasureArgs {
  PredictedSource frame;
  CellStatistics* statistics = nullptr;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(frame.source); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    constexpr int kPatches = 4;
    PredictedSource::Coefficients own[kPatches];
    int mean = 0;
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k) {
      own[k] = frame.coefficients(0, kCellSize * cell_x + k % 2 * kPatch, kCellSize * cell_y + k / 2 * kPatch,
                                  false);
      mean += own[k].at[0][0] / kPatches;
    }
    float weight = 0;
    float inherited = 0;
    int inter = 0;
    int intra = 0;
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k) {
      own[k].at[0][0] -= mean;
      const auto residual = frame.coefficients(0, kCellSize * cell_x + k % 2 * kPatch,
                                               kCellSize * cell_y + k / 2 * kPatch, true);
      NVC_UNROLL
      for (int i = 0; i < kPatch * kPatch; ++i) {
        const float before = frame.energy(own[k].at[i / kPatch][i % kPatch]);
        const float after = frame.energy(residual.at[i / kPatch][i % kPatch]);
        // A reference's step only matters for what it has to code, and that includes every mean.
        const float coded = i == 0 ? 1 : 1 - 1 / before;
        weight += coded;
        inherited += coded / after;
        inter += energy_distortion(__builtin_bit_cast(int, after));
        intra += energy_distortion(__builtin_bit_cast(int, before));
      }
    }
    constexpr int kToSixteenths = kDistortionBits + 1 - 4;
    statistics[cell_y * grid().width + cell_x] = {static_cast<std::uint16_t>(inherited / weight * 65535),
                                                  static_cast<std::uint16_t>(inter >> kToSixteenths),
                                                  static_cast<std::uint16_t>(intra >> kToSixteenths), 0};
  }
};

// The temporal filter's input: the part of the residual that would not be coded, around grey. Only better
// references can remove it.
//
// A change of colour or brightness is no noise, however small, and must not reach a reference from before it.
// So a cell keeps its mean in each plane, and passes on the less of its detail, the more its colour has
// changed.
struct UncodedResidualArgs {
  PredictedSource frame;
  PictureView output;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(output); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    constexpr int kPatches = 4;
    PredictedSource::Coefficients luma[kPatches];
    int mean = 0;
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k) {
      luma[k] = frame.coefficients(0, kCellSize * cell_x + k % 2 * kPatch,
                                   kCellSize * cell_y + k / 2 * kPatch, true);
      mean += luma[k].at[0][0] / kPatches;
    }
    const float luma_share = 1 / frame.energy(mean);
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k)
      store(luma[k], mean, luma_share, 0, kCellSize * cell_x + k % 2 * kPatch,
            kCellSize * cell_y + k / 2 * kPatch);
    for (int plane = 1; plane < kPlanes; ++plane) {
      const auto patch = frame.coefficients(plane, kPatch * cell_x, kPatch * cell_y, true);
      float energy = 1;
      NVC_UNROLL
      for (int i = 0; i < kPatch * kPatch; ++i) energy += frame.energy(patch.at[i / kPatch][i % kPatch]) - 1;
      store(patch, patch.at[0][0], luma_share / (energy * energy), plane, kPatch * cell_x, kPatch * cell_y);
    }
  }

 private:
  // Wiener shrinkage, turned round: small coefficients stay and large ones go.
  NVC_INLINE void store(PredictedSource::Coefficients patch, int mean, float share, int plane, int left,
                        int top) const {
    patch.at[0][0] -= mean;
    NVC_UNROLL
    for (auto& row : patch.at) {
      for (int& value : row)
        value = static_cast<int>(static_cast<float>(value) * share / frame.energy(value));
    }
    patch.transform();
    NVC_UNROLL
    for (int y = 0; y < kPatch; ++y) {
      Samples<kPatch> row;
      for (int x = 0; x < kPatch; ++x)
        row.values[x] =
            static_cast<Sample>(clamped(kSampleGrey + rounding_shift(patch.at[y][x], 5), 0, kSampleMax));
      output.run<kPatch>(plane, left, top + y) = row;
    }
  }
};

// picture += gain * (correction - grey).
struct CorrectArgs {
  PictureView picture;
  PictureView correction;
  const std::uint8_t* gains = nullptr;  // for each cell, in 256ths

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(picture); }
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    const int gain = gains[cell_y * grid().width + cell_x];
    correct<kCellSize>(cell_x, cell_y, 0, gain);
    for (int plane = 1; plane < kPlanes; ++plane) correct<kChromaCellSize>(cell_x, cell_y, plane, gain);
  }

 private:
  template <int kSide>
  NVC_INLINE void correct(int cell_x, int cell_y, int plane, int gain) const {
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y) {
      Samples<kSide> row = picture.run<kSide>(plane, kSide * cell_x, y);
      const Samples<kSide> wanted = correction.run<kSide>(plane, kSide * cell_x, y);
      for (int x = 0; x < kSide; ++x) {
        const int change = rounding_shift(gain * (wanted.values[x] - kSampleGrey), 8);
        row.values[x] = static_cast<Sample>(clamped(row.values[x] + change, 0, kSampleMax));
      }
      picture.run<kSide>(plane, kSide * cell_x, y) = row;
    }
  }
};

}  // namespace nvc
