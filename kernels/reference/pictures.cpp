// The definition of the network's view of pictures, and of the reconstruction.
#include <cstdlib>

#include "kernels/reference/frame_conversion.h"
#include "kernels/reference/install.h"

namespace nvc::reference {
namespace {

struct CellSample {
  int plane;
  int x;
  int y;
  int channel;

  [[nodiscard]] Sample& of(const PictureView& picture) const { return picture.row(plane, y)[x]; }
};

template <class Body>
void for_each_sample(int cell_x, int cell_y, const Body& body) {
  for (int plane = 0; plane < kPlanes; ++plane) {
    const int side = cell_side(plane);
    for (int i = 0; i < side * side; ++i) {
      body(CellSample{plane, cell_x * side + i % side, cell_y * side + i / side,
                      first_cell_channel(plane) + i});
    }
  }
}

float prediction_at(const Prediction& prediction, const CellSample& at) {
  return predicted<float>(at.of(prediction.l0), at.of(prediction.l1));
}

Bases<float> bases_at(const Prediction& prediction, int plane, int x, int y) {
  return {load_cross(prediction.l0, plane, x, y), load_cross(prediction.l1, plane, x, y)};
}

void features(Queue& queue, const FeatureArgs& args) {
  const Prediction& prediction = args.prediction;
  for_each_position(queue, args.detail, [&](int x, int y) {
    if (prediction.is_skipped(x, y)) return;
    CellSums sums;
    for_each_sample(x, y, [&](const CellSample& at) {
      sums.total[at.plane] += at.of(prediction.l0) + at.of(prediction.l1);
      sums.spread[at.plane] += std::abs(at.of(prediction.l0) - at.of(prediction.l1));
    });
    for_each_sample(x, y, [&](const CellSample& at) {
      const float inverse = 1 / prediction.step_at(x, y, at.plane);
      const std::ptrdiff_t index = args.detail.index(x, y) + at.channel;
      args.detail.store(index, (prediction_at(prediction, at) - sums.mean(at.plane)) * inverse);
      args.difference.store(index, static_cast<float>(at.of(prediction.l0) - at.of(prediction.l1)) * inverse);
    });
    float side[kUsedSideChannels];
    side_features(args, x, y, sums, side);
    for (int c = 0; c < kSideChannels; ++c) {
      args.side.store(args.side.index(x, y) + c, c < kUsedSideChannels ? side[c] : 0);
    }
  });
}

void fit_quarter(const ResidualArgs& args, int cell_x, int cell_y, int quarter) {
  FitSums<float> columns[4];
  for (int i = 0; i < 16; ++i) {
    const int x = cell_x * kCellSize + quarter % 2 * 4 + i % 4;
    const int y = cell_y * kCellSize + quarter / 2 * 4 + i / 4;
    const Bases<float> bases = bases_at(args.prediction, 0, x, y);
    columns[i % 4].add(bases, static_cast<float>(args.source.row(0, y)[x]) - bases.prediction);
  }
  for (int b = 0; b < kBases; ++b) {
    args.fit.store(args.fit.index(cell_x, cell_y) + gate_channel(b, quarter),
                   fitted_gate(columns, b, args.prediction.step_at(cell_x, cell_y, 0)));
  }
}

void residual(Queue& queue, const ResidualArgs& args) {
  for_each_position(queue, args.residual, [&](int x, int y) {
    if (args.prediction.is_skipped(x, y)) return;
    for_each_sample(x, y, [&](const CellSample& at) {
      const float error = static_cast<float>(at.of(args.source)) - prediction_at(args.prediction, at);
      args.residual.store(args.residual.index(x, y) + at.channel,
                          error * (1 / args.prediction.step_at(x, y, at.plane)));
    });
    for (int quarter = 0; quarter < 4; ++quarter) fit_quarter(args, x, y, quarter);
    for (int c = 4 * kBases; c < kGateChannels; ++c) args.fit.store(args.fit.index(x, y) + c, 0);
  });
}

void reconstruct(Queue& queue, const ReconstructArgs& args) {
  for_each_position(queue, args.residual, [&](int x, int y) {
    if (args.prediction.is_skipped(x, y)) return;
    for_each_sample(x, y, [&](const CellSample& at) {
      const int patch = at.plane == 0 ? phase_of(at.x / 4, at.y / 4) : kChromaPatch;
      float gates[kBases];
      for (int b = 0; b < kBases; ++b)
        gates[b] = limit_gate(args.gates.load(args.gates.index(x, y) + gate_channel(b, patch)));
      const float prediction = bases_at(args.prediction, at.plane, at.x, at.y).mix(gates);
      const float coded = args.residual.load(args.residual.index(x, y) + at.channel);
      at.of(args.output) = static_cast<Sample>(
          round_to_int(add_residual(prediction, coded, args.prediction.step_at(x, y, at.plane))));
    });
  });
}

}  // namespace

void install_pictures(KernelTable& table) {
  table.picture = {.import_frame = import_frame,
                   .export_frame = export_frame,
                   .features = features,
                   .residual = residual,
                   .reconstruct = reconstruct};
}

}  // namespace nvc::reference
