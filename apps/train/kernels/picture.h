// The codec's picture kernels for a batch in which each picture has its own step, and the distortion's
// gradient. A thread takes one 4x4 patch of a cell: four of luma, then U and V.
#pragma once

#include "apps/train/kernels/frame_setting.h"
#include "apps/train/kernels/grid.h"
#include "kernels/picture_arithmetic.h"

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
  // Its picture in a batch.
  [[nodiscard]] NVC_INLINE PictureView in(const PictureView& first) const {
    return {first.samples + cell.picture * first.sample_count(), first.width, first.height};
  }
  [[nodiscard]] NVC_INLINE Sample& at(const PictureView& picture, int line, int column) const {
    return picture.row(plane, top() + line)[left() + column];
  }
  [[nodiscard]] NVC_INLINE Bases<float> bases(const Prediction& prediction, int line, int column) const {
    return {load_cross(prediction.past, left() + column, top() + line),
            load_cross(prediction.future, left() + column, top() + line)};
  }
};

// The first picture of each batch.
struct PictureBatch {
  PictureView source;
  PictureView past;
  PictureView future;
  const FrameSetting* settings;
  const float* block_steps = nullptr;  // optional: a raster for each picture

  // With the step that holds at this patch.
  [[nodiscard]] NVC_INLINE Prediction prediction(const Patch& patch) const {
    Prediction frame{patch.in(past), patch.in(future), settings[patch.cell.picture].search.step};
    if (block_steps != nullptr)
      frame.block_steps = block_steps + patch.cell.picture * step_blocks(past.width, past.height);
    return {frame.past, frame.future, frame.step_at(patch.cell.x, patch.cell.y)};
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
    const float inverse = 1 / plane_step(prediction.step, patch.plane);
    for (int line = 0; line < 4; ++line) {
      Quad details;
      Quad differences;
      Quad errors;
      for (int i = 0; i < 4; ++i) {
        const float past = patch.at(prediction.past, line, i);
        const float future = patch.at(prediction.future, line, i);
        details[i] = (predicted(past, future) - mean) * inverse;
        differences[i] = (past - future) * inverse;
        errors[i] = (static_cast<float>(patch.at(source, line, i)) - predicted(past, future)) * inverse;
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
        const Sample* past = prediction.past.row(plane, y) + cell.x * size;
        const Sample* future = prediction.future.row(plane, y) + cell.x * size;
        for (int x = 0; x < size; ++x) {
          sums.total[plane] += past[x] + future[x];
          sums.spread[plane] += maximum(past[x] - future[x], future[x] - past[x]);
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
    for (int b = 0; b < kBases; ++b)
      gates[4 * b] = to_bf16(fitted_gate(columns, b, plane_step(prediction.step, 0)));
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
  float* gate_gradient;  // its unused channels are left alone

  [[nodiscard]] int count() const { return residual.rows() * kCellPatches; }
  NVC_INLINE void operator()(int index) const {
    const Patch patch(residual, index);
    const Prediction prediction = pictures.prediction(patch);
    const float step = plane_step(prediction.step, patch.plane);
    const std::ptrdiff_t first_gate = row_offset(patch.row, kGateChannels) + patch.number % 4;
    const float gain = pictures.settings[patch.cell.picture].gate_gain;
    float mix[kBases];
    float slopes[kBases] = {};
    for (int b = 0; b < kBases; ++b) mix[b] = gain * limit_gate(gates[first_gate + 4 * b]);
    float squares = 0;
    for (int line = 0; line < 4; ++line) {
      const Quad coded = residual.load(patch.row, patch.channel(line));
      Quad gradient;
      const auto emit = [&](int i, float predicted_sample) {
        const float sample = add_residual(predicted_sample, coded[i], step);
        patch.at(patch.in(output), line, i) = static_cast<Sample>(round_to_int(sample));
        const float error =
            (sample - static_cast<float>(patch.at(patch.in(pictures.source), line, i))) / step;
        squares += error * error;
        gradient[i] = 2 * error;
      };
      NVC_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (patch.plane == 0) {
          const Bases<float> bases = patch.bases(prediction, line, i);
          emit(i, bases.mix(mix));
          for (int b = 0; b < kBases; ++b) slopes[b] += gradient[i] * bases.values[b];
        } else {
          emit(i, predicted<float>(patch.at(prediction.past, line, i), patch.at(prediction.future, line, i)));
        }
      }
      residual_gradient.store(patch.row, patch.channel(line), gradient);
    }
    errors[index] = squares;
    for (int b = 0; b < kBases && patch.plane == 0; ++b)
      gate_gradient[first_gate + 4 * b] = Math<float>::abs(mix[b]) < 1 ? gain * slopes[b] / step : 0;
  }
};

}  // namespace nvc::train
