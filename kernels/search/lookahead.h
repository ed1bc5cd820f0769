// The lookahead's kernels: TPL statistics, and the motion-compensated temporal filter.
#pragma once

#include "kernels/motion/filter.h"
#include "kernels/search/cost.h"
#include "kernels/search/one_cell.h"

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

  template <class Int>
  struct Coefficients {
    Int at[kPatch][kPatch];

    // Twice in a row multiplies by 16.
    NVC_INLINE void transform() {
      NVC_UNROLL
      for (auto& row : at) hadamard(row[0], row[1], row[2], row[3]);
      NVC_UNROLL
      for (int x = 0; x < kPatch; ++x) hadamard(at[0][x], at[1][x], at[2][x], at[3][x]);
    }
  };

  // Of twice the source, less twice the prediction if `residual`.
  template <class Cells = OneCell>
  [[nodiscard]] NVC_INLINE auto coefficients(int plane, int left, int top, bool residual) const {
    using Int = typename Cells::Int;
    Coefficients<Int> patch;
    NVC_UNROLL
    for (int y = 0; y < kPatch; ++y) {
      Int before[kPatch] = {};
      Int after[kPatch] = {};
      Cells::load(source, plane, left, top + y, patch.at[y]);
      if (residual) {
        Cells::load(l0, plane, left, top + y, before);
        Cells::load(l1, plane, left, top + y, after);
      }
      for (int x = 0; x < kPatch; ++x) patch.at[y][x] = 2 * patch.at[y][x] - before[x] - after[x];
    }
    patch.transform();
    return patch;
  }

  // One for a coefficient of zero, and two at the threshold.
  template <class Real>
  [[nodiscard]] NVC_INLINE Real energy(Real coefficient) const {
    const Real ratio = coefficient * (1 / (threshold * 2 * kPatch * 64));
    return ratio * ratio + 1;
  }
};

// Each of these computes one cell of its grid() at a time, or one in each lane.

struct MeasureArgs {
  PredictedSource frame;
  CellStatistics* statistics = nullptr;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(frame.source); }
  template <class Cells = OneCell>
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    using Int = typename Cells::Int;
    using Real = typename Cells::Real;
    constexpr int kPatches = 4;
    PredictedSource::Coefficients<Int> own[kPatches];
    Int mean{};
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k) {
      own[k] = frame.coefficients<Cells>(0, kCellSize * cell_x + k % 2 * kPatch,
                                         kCellSize * cell_y + k / 2 * kPatch, false);
      mean += own[k].at[0][0] / kPatches;
    }
    Real weight{};
    Real inherited{};
    Int inter{};
    Int intra{};
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k) {
      own[k].at[0][0] -= mean;
      const auto residual = frame.coefficients<Cells>(0, kCellSize * cell_x + k % 2 * kPatch,
                                                      kCellSize * cell_y + k / 2 * kPatch, true);
      NVC_UNROLL
      for (int i = 0; i < kPatch * kPatch; ++i) {
        const Real before = frame.energy(Cells::real(own[k].at[i / kPatch][i % kPatch]));
        const Real after = frame.energy(Cells::real(residual.at[i / kPatch][i % kPatch]));
        // A reference's step only matters for what it has to code, and that includes every mean.
        const Real coded = 1 - (i == 0 ? Real{} : 1 / before);
        weight += coded;
        inherited += coded / after;
        inter += energy_distortion(__builtin_bit_cast(Int, after));
        intra += energy_distortion(__builtin_bit_cast(Int, before));
      }
    }
    constexpr int kToSixteenths = kDistortionBits + 1 - 4;
    const Int share = Cells::truncated(inherited / weight * 65535);
    for (int lane = 0; lane < Cells::kLanes; ++lane) {
      const auto own_of = [&](Int values) {
        return static_cast<std::uint16_t>(Cells::in_lane(values, lane));
      };
      statistics[cell_y * grid().width + cell_x + lane] = {own_of(share), own_of(inter >> kToSixteenths),
                                                           own_of(intra >> kToSixteenths), 0};
    }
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
  template <class Cells = OneCell>
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    using Int = typename Cells::Int;
    using Real = typename Cells::Real;
    constexpr int kPatches = 4;
    PredictedSource::Coefficients<Int> luma[kPatches];
    Int mean{};
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k) {
      luma[k] = frame.coefficients<Cells>(0, kCellSize * cell_x + k % 2 * kPatch,
                                          kCellSize * cell_y + k / 2 * kPatch, true);
      mean += luma[k].at[0][0] / kPatches;
    }
    const Real luma_share = 1 / frame.energy(Cells::real(mean));
    NVC_UNROLL
    for (int k = 0; k < kPatches; ++k)
      store<Cells>(luma[k], mean, luma_share, 0, kCellSize * cell_x + k % 2 * kPatch,
                   kCellSize * cell_y + k / 2 * kPatch);
    for (int plane = 1; plane < kPlanes; ++plane) {
      const auto patch = frame.coefficients<Cells>(plane, kPatch * cell_x, kPatch * cell_y, true);
      Real energy = Real{} + 1;
      NVC_UNROLL
      for (int i = 0; i < kPatch * kPatch; ++i)
        energy += frame.energy(Cells::real(patch.at[i / kPatch][i % kPatch])) - 1;
      store<Cells>(patch, patch.at[0][0], luma_share / (energy * energy), plane, kPatch * cell_x,
                   kPatch * cell_y);
    }
  }

 private:
  // Wiener shrinkage, turned round: small coefficients stay and large ones go.
  template <class Cells, class Int, class Real>
  NVC_INLINE void store(PredictedSource::Coefficients<Int> patch, Int mean, Real share, int plane, int left,
                        int top) const {
    patch.at[0][0] -= mean;
    NVC_UNROLL
    for (auto& row : patch.at) {
      for (Int& value : row)
        value = Cells::truncated(Cells::real(value) * share / frame.energy(Cells::real(value)));
    }
    patch.transform();
    NVC_UNROLL
    for (int y = 0; y < kPatch; ++y) {
      for (Int& value : patch.at[y]) value = kSampleGrey + rounding_shift(value, 5);
      Cells::store(output, plane, left, top + y, patch.at[y]);
    }
  }
};

// picture += gain * (correction - grey).
struct CorrectArgs {
  PictureView picture;
  PictureView correction;
  const std::uint8_t* gains = nullptr;  // for each cell, in 256ths

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return cell_grid(picture); }
  template <class Cells = OneCell>
  NVC_INLINE void compute(int cell_x, int cell_y) const {
    const auto gain = Cells::template gather<typename Cells::Int>(
        [&](int lane) { return gains[cell_y * grid().width + cell_x + lane]; });
    correct<Cells, kCellSize>(cell_x, cell_y, 0, gain);
    for (int plane = 1; plane < kPlanes; ++plane)
      correct<Cells, kChromaCellSize>(cell_x, cell_y, plane, gain);
  }

 private:
  template <class Cells, int kSide, class Int>
  NVC_INLINE void correct(int cell_x, int cell_y, int plane, Int gain) const {
    for (int y = kSide * cell_y; y < kSide * (cell_y + 1); ++y) {
      Int row[kSide];
      Int wanted[kSide];
      Cells::load(picture, plane, kSide * cell_x, y, row);
      Cells::load(correction, plane, kSide * cell_x, y, wanted);
      for (int x = 0; x < kSide; ++x) row[x] += rounding_shift(gain * (wanted[x] - kSampleGrey), 8);
      Cells::store(picture, plane, kSide * cell_x, y, row);
    }
  }
};

}  // namespace nvc
