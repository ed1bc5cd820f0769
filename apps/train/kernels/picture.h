// The codec's picture kernels for a batch in which each picture has its own step, and the distortion's
// gradient. A thread takes one 4x4 patch of a cell: four of luma, then U and V.
#pragma once

#include "apps/train/kernels/frame_setting.h"
#include "apps/train/kernels/grid.h"
#include "kernels/picture/arithmetic.h"

namespace nvc::train {

constexpr int kCellPatches = 6;

struct Patch {
  int row;  // of the cell
  int number;
  Place cell;
  int plane;

  NVC_INLINE Patch(const Grid& cells, int index)
      : row(index / kCellPatches),
        number(index % kCellPatches),
        cell(cells.place(row)),
        plane(maximum(number - 3, 0)) {}

  [[nodiscard]] NVC_INLINE int left() const { return plane == 0 ? 8 * cell.x + number % 2 * 4 : 4 * cell.x; }
  [[nodiscard]] NVC_INLINE int top() const { return plane == 0 ? 8 * cell.y + number / 2 * 4 : 4 * cell.y; }
  // Of the first sample in one of its four lines.
  [[nodiscard]] NVC_INLINE int channel(int line) const {
    return plane == 0 ? (number / 2 * 4 + line) * 8 + number % 2 * 4 : first_cell_channel(plane) + 4 * line;
  }
  [[nodiscard]] NVC_INLINE float step(const Prediction& prediction) const {
    return prediction.step_at(cell.x, cell.y, plane);
  }
  // Its picture in a batch.
  [[nodiscard]] NVC_INLINE PictureView in(const PictureView& first) const {
    return {first.samples + cell.picture * first.sample_count(), first.width, first.height};
  }
  [[nodiscard]] NVC_INLINE Sample& at(const PictureView& picture, int line, int column) const {
    return picture.row(plane, top() + line)[left() + column];
  }
  [[nodiscard]] NVC_INLINE Bases<float> bases(const Prediction& prediction, int line, int column) const {
    return {load_cross(prediction.l0, plane, left() + column, top() + line),
            load_cross(prediction.l1, plane, left() + column, top() + line)};
  }
};

// The first picture of each batch.
struct PictureBatch {
  PictureView source;
  PictureView l0;
  PictureView l1;
  const FrameSetting* settings;
  const float* block_steps = nullptr;  // optional: a raster for each picture

  [[nodiscard]] NVC_INLINE Prediction prediction(const Patch& patch) const {
    const FrameSetting& setting = settings[patch.cell.picture];
    const float* steps = block_steps == nullptr
                             ? nullptr
                             : block_steps + patch.cell.picture * step_blocks(l0.width, l0.height);
    return {patch.in(l0),           patch.in(l1), setting.search.step, steps, setting.chroma_gains[0],
            setting.chroma_gains[1]};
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
    const Patch patch(detail, index);
    const Prediction prediction = pictures.prediction(patch);
    const PictureView source = patch.in(pictures.source);
    const CellSums sums = sum_cell(prediction, patch.cell);
    const float mean = patch.plane == 0 ? sums.mean(0) : (patch.plane == 1 ? sums.mean(1) : sums.mean(2));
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
      detail.store(patch.row, patch.channel(line), details);
      difference.store(patch.row, patch.channel(line), differences);
      residual.store(patch.row, patch.channel(line), errors);
    }
    if (patch.plane == 0) fit_gates(patch, prediction, source);
    if (patch.plane == 1) describe_cell(patch, prediction, sums);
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

  NVC_INLINE void describe_cell(const Patch& patch, const Prediction& prediction,
                                const CellSums& sums) const {
    const FeatureArgs args{.prediction = prediction,
                           .motion = motion + side.row({patch.cell.picture, 0, 0}),
                           .side = {.width = side.width}};
    float values[kUsedSideChannels];
    side_features(args, patch.cell.x, patch.cell.y, sums, values);
    for (int c = 0; c < kUsedSideChannels; c += 4)
      side.store(patch.row, c, {{values[c], values[c + 1], values[c + 2], values[c + 3]}});
  }

  NVC_INLINE void fit_gates(const Patch& patch, const Prediction& prediction,
                            const PictureView& source) const {
    FitSums<float> columns[4];
    for (int line = 0; line < 4; ++line) {
      NVC_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Bases<float> bases = patch.bases(prediction, line, i);
        columns[i].add(bases, static_cast<float>(patch.at(source, line, i)) - bases.prediction);
      }
    }
    Bf16* gates = static_cast<Bf16*>(fit.data) + row_offset(patch.row, kGateChannels) + patch.number;
    NVC_UNROLL
    for (int b = 0; b < kBases; ++b) gates[4 * b] = to_bf16(fitted_gate(columns, b, patch.step(prediction)));
  }
};

// Reconstructs, measures the squared error in steps, and gives that error's gradient.
struct Reconstruct {
  PictureBatch pictures;
  Grid residual;
  const float* gates;
  PictureView output;
  float* errors;  // one for each patch
  Grid residual_gradient;
  float* gate_gradient;  // zero at first

  // One thread takes U and V, as they share their gates.
  static constexpr int kCellThreads = kChromaPatch + 1;
  [[nodiscard]] int count() const { return residual.rows() * kCellThreads; }
  NVC_INLINE void operator()(int thread) const {
    const int first = thread / kCellThreads * kCellPatches + thread % kCellThreads;
    for (int i = 0; i < (thread % kCellThreads == kChromaPatch ? 2 : 1); ++i) finish_patch(first + i);
  }

  NVC_INLINE void finish_patch(int index) const {
    const Patch patch(residual, index);
    const Prediction prediction = pictures.prediction(patch);
    const float step = patch.step(prediction);
    const std::ptrdiff_t first_gate = row_offset(patch.row, kGateChannels);
    const auto gate = [&](int basis) {
      return first_gate + gate_channel(basis, minimum(patch.number, kChromaPatch));
    };
    const float gain = pictures.settings[patch.cell.picture].gate_gain;
    float mix[kBases];
    float slopes[kBases] = {};
    for (int b = 0; b < kBases; ++b) mix[b] = gain * limit_gate(gates[gate(b)]);
    float squares = 0;
    for (int line = 0; line < 4; ++line) {
      const Quad coded = residual.load(patch.row, patch.channel(line));
      Quad gradient;
      NVC_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Bases<float> bases = patch.bases(prediction, line, i);
        const float sample = add_residual(bases.mix(mix), coded[i], step);
        patch.at(patch.in(output), line, i) = static_cast<Sample>(round_to_int(sample));
        const float error =
            (sample - static_cast<float>(patch.at(patch.in(pictures.source), line, i))) / step;
        squares += error * error;
        gradient[i] = 2 * error;
        for (int b = 0; b < kBases; ++b) slopes[b] += gradient[i] * bases.values[b];
      }
      residual_gradient.store(patch.row, patch.channel(line), gradient);
    }
    errors[index] = squares;
    for (int b = 0; b < kBases; ++b)
      gate_gradient[gate(b)] += Math<float>::abs(mix[b]) < 1 ? gain * slopes[b] / step : 0;
  }
};

}  // namespace nvc::train
