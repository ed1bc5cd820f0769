// A reconstruction's squared error and its gradient, one 4x4 patch of a cell at a time.
#pragma once

#include "kernels/picture/arithmetic.h"

namespace nvc {

// Four of luma, then U and V.
constexpr int kCellPatches = 6;
// U and V share their gates, so one thread takes both.
constexpr int kGatedPatches = kChromaPatch + 1;

struct CellPatch {
  int x;
  int y;
  int number;

  [[nodiscard]] NVC_INLINE int plane() const { return maximum(number - 3, 0); }
  [[nodiscard]] NVC_INLINE int left() const { return plane() == 0 ? 8 * x + number % 2 * 4 : 4 * x; }
  [[nodiscard]] NVC_INLINE int top() const { return plane() == 0 ? 8 * y + number / 2 * 4 : 4 * y; }
  // Of the first sample in one of its four lines.
  [[nodiscard]] NVC_INLINE int channel(int line) const {
    return plane() == 0 ? (number / 2 * 4 + line) * 8 + number % 2 * 4
                        : first_cell_channel(plane()) + 4 * line;
  }
  [[nodiscard]] NVC_INLINE float step(const Prediction& prediction) const {
    return prediction.step_at(x, y, plane());
  }
  [[nodiscard]] NVC_INLINE Sample& at(const PictureView& picture, int line, int column) const {
    return picture.row(plane(), top() + line)[left() + column];
  }
  [[nodiscard]] NVC_INLINE Bases<float> bases(const Prediction& prediction, int line, int column) const {
    return {load_cross(prediction.l0, plane(), left() + column, top() + line),
            load_cross(prediction.l1, plane(), left() + column, top() + line)};
  }
};

// The errors are in steps.
struct PictureErrorArgs {
  Prediction prediction;
  PictureView source;
  TensorView residual;           // float
  const float* gates = nullptr;  // optional
  float weight = 1;              // of the errors and their gradients
  float* errors = nullptr;       // kGatedPatches for each cell
  TensorView residual_gradient;
  TensorView gate_gradient;  // if there are gates; its unused channels are left alone
  PictureView output;        // optional

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return {kGatedPatches * residual.width, residual.height}; }
  NVC_INLINE void compute(int piece, int y) const {
    CellPatch patch{piece / kGatedPatches, y, piece % kGatedPatches};
    const std::ptrdiff_t first_gate = row_offset(y * residual.width + patch.x, kGateChannels);
    const auto gate = [&](int basis) { return first_gate + gate_channel(basis, piece % kGatedPatches); };
    float mix[kBases] = {};
    float slopes[kBases] = {};
    for (int b = 0; gates != nullptr && b < kBases; ++b) mix[b] = limit_gate(gates[gate(b)]);
    float squares = 0;
    for (const int last = patch.number + patch.number / kChromaPatch; patch.number <= last; ++patch.number)
      squares += measure(patch, mix, slopes);
    errors[y * grid().width + piece] = weight * squares;
    for (int b = 0; gates != nullptr && b < kBases; ++b)
      gate_gradient.store(gate(b), Math<float>::abs(mix[b]) < 1 ? limit_activation(slopes[b]) : 0);
  }

 private:
  NVC_INLINE float measure(const CellPatch& patch, const float (&mix)[kBases],
                           float (&slopes)[kBases]) const {
    const float step = patch.step(prediction);
    const float inverse = 1 / step;
    float squares = 0;
    for (int line = 0; line < 4; ++line) {
      const std::ptrdiff_t first = residual.index(patch.x, patch.y) + patch.channel(line);
      NVC_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Bases<float> bases = patch.bases(prediction, line, i);
        const float sample = add_residual(bases.mix(mix), residual.floats()[first + i], step);
        if (output.samples != nullptr) patch.at(output, line, i) = static_cast<Sample>(round_to_int(sample));
        const float error = (sample - static_cast<float>(patch.at(source, line, i))) * inverse;
        const float gradient = 2 * weight * error;
        squares += error * error;
        residual_gradient.store(first + i, gradient);
        for (int b = 0; b < kBases; ++b) slopes[b] += gradient * inverse * bases.values[b];
      }
    }
    return squares;
  }
};

}  // namespace nvc
