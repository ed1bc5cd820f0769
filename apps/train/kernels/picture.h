// The codec's picture kernels for a batch in which each picture has its own step, and the distortion's
// gradient. A thread takes one 4x4 patch of a cell: four of luma, then U and V.
#pragma once

#include "apps/train/kernels/frame_setting.h"
#include "apps/train/kernels/grid.h"
#include "kernels/gradient/pictures.h"

namespace nvc::train {

// One picture of a batch.
NVC_INLINE PictureView picture_in(const PictureView& first, int picture) {
  return {first.samples + picture * first.sample_count(), first.width, first.height};
}

// The first picture of each batch.
struct PictureBatch {
  PictureView source;
  PictureView l0;
  PictureView l1;
  const FrameSetting* settings;
  const float* block_steps = nullptr;  // optional: a raster for each picture

  [[nodiscard]] NVC_INLINE Prediction prediction(int picture) const {
    const FrameSetting& setting = settings[picture];
    const float* steps =
        block_steps == nullptr ? nullptr : block_steps + picture * step_blocks(l0.width, l0.height);
    return {picture_in(l0, picture), picture_in(l1, picture), setting.search.step, steps,
            setting.chroma_gains[0], setting.chroma_gains[1]};
  }
};

// Fills the graph's input ports. The unused channels of `side` and `fit` must hold zeros.
struct Describe {
  PictureBatch pictures;
  const MotionCell* motion;
  Grid detail;
  Grid difference;
  Grid side;
  Grid residual;
  Grid fit;

  [[nodiscard]] int count() const { return detail.rows() * kCellPatches; }
  NVC_INLINE void operator()(int index) const {
    const int row = index / kCellPatches;
    const Place cell = detail.place(row);
    const CellPatch patch{cell.x, cell.y, index % kCellPatches};
    const Prediction prediction = pictures.prediction(cell.picture);
    const PictureView source = picture_in(pictures.source, cell.picture);
    const CellSums sums = sum_cell(prediction, cell);
    const float mean = patch.plane() == 0 ? sums.mean(0) : (patch.plane() == 1 ? sums.mean(1) : sums.mean(2));
    const float inverse = 1 / patch.step(prediction);
    for (int line = 0; line < 4; ++line) {
      Quad details;
      Quad differences;
      Quad errors;
      for (int i = 0; i < 4; ++i) {
        const float l0 = patch.at(prediction.l0, line, i);
        const float l1 = patch.at(prediction.l1, line, i);
        details[i] = (predicted(l0, l1) - mean) * inverse;
        differences[i] = (l0 - l1) * inverse;
        errors[i] = (static_cast<float>(patch.at(source, line, i)) - predicted(l0, l1)) * inverse;
      }
      detail.store(row, patch.channel(line), details);
      difference.store(row, patch.channel(line), differences);
      residual.store(row, patch.channel(line), errors);
    }
    if (patch.plane() == 0) fit_gates(row, patch, prediction, source);
    if (patch.plane() == 1) describe_cell(cell, prediction, sums);
  }

 private:
  static NVC_INLINE CellSums sum_cell(const Prediction& prediction, const Place& cell) {
    CellSums sums;
    NVC_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      const int size = cell_side(plane);
      for (int y = cell.y * size; y < (cell.y + 1) * size; ++y) {
        const Sample* l0 = prediction.l0.row(plane, y) + cell.x * size;
        const Sample* l1 = prediction.l1.row(plane, y) + cell.x * size;
        for (int x = 0; x < size; ++x) {
          sums.total[plane] += l0[x] + l1[x];
          sums.spread[plane] += maximum(l0[x] - l1[x], l1[x] - l0[x]);
        }
      }
    }
    return sums;
  }

  NVC_INLINE void describe_cell(const Place& cell, const Prediction& prediction, const CellSums& sums) const {
    const FeatureArgs args{.prediction = prediction,
                           .motion = motion + side.row({cell.picture, 0, 0}),
                           .side = {.width = side.width}};
    float values[kUsedSideChannels];
    side_features(args, cell.x, cell.y, sums, values);
    for (int c = 0; c < kUsedSideChannels; c += 4)
      side.store(side.row(cell), c, {{values[c], values[c + 1], values[c + 2], values[c + 3]}});
  }

  NVC_INLINE void fit_gates(int row, const CellPatch& patch, const Prediction& prediction,
                            const PictureView& source) const {
    FitSums<float> columns[4];
    for (int line = 0; line < 4; ++line) {
      NVC_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Bases<float> bases = patch.bases(prediction, line, i);
        columns[i].add(bases, static_cast<float>(patch.at(source, line, i)) - bases.prediction);
      }
    }
    Bf16* gates = static_cast<Bf16*>(fit.data) + row_offset(row, kGateChannels) + patch.number;
    NVC_UNROLL
    for (int b = 0; b < kBases; ++b) gates[4 * b] = to_bf16(fitted_gate(columns, b, patch.step(prediction)));
  }
};

// Reconstructs, measures the squared error in steps, and gives that error's gradient. All tensors are float.
struct Reconstruct {
  PictureBatch pictures;
  Grid residual;
  const float* gates;
  PictureView output;
  float* errors;  // kGatedPatches for each cell
  float* residual_gradient;
  float* gate_gradient;  // zero at first

  [[nodiscard]] int count() const { return residual.rows() * kGatedPatches; }
  NVC_INLINE void operator()(int index) const {
    const Place cell = residual.place(index / kGatedPatches);
    const int first = residual.row({cell.picture, 0, 0});
    const auto own = [&](void* values, int channels) {
      return TensorView{static_cast<float*>(values) + row_offset(first, channels), residual.width,
                        residual.height, channels, Element::kFloat};
    };
    PictureErrorArgs{.prediction = pictures.prediction(cell.picture),
                     .source = picture_in(pictures.source, cell.picture),
                     .residual = own(residual.data, kCellChannels),
                     .gates = pictures.settings[cell.picture].has_gates != 0
                                  ? gates + row_offset(first, kGateChannels)
                                  : nullptr,
                     .errors = errors + row_offset(first, kGatedPatches),
                     .residual_gradient = own(residual_gradient, kCellChannels),
                     .gate_gradient = own(gate_gradient, kGateChannels),
                     .output = picture_in(output, cell.picture)}
        .compute(cell.x * kGatedPatches + index % kGatedPatches, cell.y);
  }
};

}  // namespace nvc::train
