// The picture kernels, a cell at a time.
#include "kernels/cpu/simd/cell_vectors.h"
#include "kernels/cpu/simd/install.h"
#include "kernels/reference/frame_conversion.h"

namespace nvc::NVC_ISA {
namespace {

struct Cell {
  int x;
  int y;
  float steps[kPlanes];  // in samples
  float inverse_steps[kPlanes];

  [[nodiscard]] NVC_INLINE CellPlane of(const PictureView& picture, int plane) const {
    return {picture, plane, x, y};
  }
};

// Both references around one plane of a cell.
class Surroundings {
 public:
  using Copies = SurroundedPlane::Copy[2];

  NVC_INLINE Surroundings(const Prediction& prediction, int plane, const Cell& cell, Copies& copies)
      : l0_(prediction.l0, plane, cell.x, cell.y, copies[0]),
        l1_(prediction.l1, plane, cell.x, cell.y, copies[1]) {}

  template <class Where>
  [[nodiscard]] NVC_INLINE Bases<Floats> bases(const Where& lanes) const {
    return {lanes.cross(l0_), lanes.cross(l1_)};
  }

 private:
  SurroundedPlane l0_;
  SurroundedPlane l1_;
};

// A cell has more rows than a processor's own prefetcher follows. Each cell asks for a share of the lines
// that later ones will read, down to the row below them.
NVC_INLINE void prefetch_ahead(const PictureView& picture, const Cell& cell) {
  constexpr int kAhead = 96;  // samples
  const auto ask = [&](int plane, int row) {
    const CellPlane samples = cell.of(picture, plane);
    __builtin_prefetch(samples.first + (row + 1) * samples.pitch + kAhead);
  };
  ask(0, cell.x & 3);
  ask(0, 4 + (cell.x & 3));
  ask(1 + (cell.x >> 2 & 1), cell.x & 3);
}

// The same for a tensor, of which a cell has kBytes.
template <int kBytes>
NVC_INLINE void prefetch_ahead(const TensorView& tensor, const Cell& cell) {
  constexpr int kAhead = 8;  // cells
  const char* const first =
      static_cast<const char*>(tensor.data) + row_offset(cell.y * tensor.width + cell.x + kAhead, kBytes);
  for (int at = 0; at < kBytes; at += 64) __builtin_prefetch(first + at);
}

template <int kCount>
NVC_INLINE void store_all_bf16(Bf16* to, const Floats (&vectors)[kCount]) {
  for (int v = 0; v < kCount; v += 2) store_bf16(to + row_offset(v, kFloatLanes), vectors[v], vectors[v + 1]);
}

// One plane's features. Sums of a cell's samples are exact, in any order.
template <class Where, int kVectors>
NVC_INLINE void plane_features(const Prediction& prediction, const Cell& cell, int plane, CellSums& sums,
                               Floats* details, Floats* differences) {
  Floats total{};
  Floats spread{};
#pragma GCC unroll 16
  for (int v = 0; v < kVectors; ++v) {
    const Floats l0 = Where::nth(v).load(cell.of(prediction.l0, plane));
    const Floats l1 = Where::nth(v).load(cell.of(prediction.l1, plane));
    details[v] = predicted(l0, l1);
    differences[v] = (l0 - l1) * cell.inverse_steps[plane];
    total += l0 + l1;
    spread += Math<Floats>::abs(l0 - l1);
  }
  const auto add = [](auto a, auto b) { return a + b; };
  sums.total[plane] = static_cast<int>(fold_lanes(total, add));
  sums.spread[plane] = static_cast<int>(fold_lanes(spread, add));
  for (int v = 0; v < kVectors; ++v) details[v] = (details[v] - sums.mean(plane)) * cell.inverse_steps[plane];
}

NVC_INLINE void cell_features(const FeatureArgs& args, const Cell& cell) {
  prefetch_ahead<kCellChannels * sizeof(Bf16)>(args.detail, cell);
  prefetch_ahead<kCellChannels * sizeof(Bf16)>(args.difference, cell);
  prefetch_ahead<kSideChannels * sizeof(Bf16)>(args.side, cell);
  Floats details[kCellChannels / kFloatLanes];
  Floats differences[kCellChannels / kFloatLanes];
  CellSums sums;
  plane_features<LumaLanes, kLumaVectors>(args.prediction, cell, 0, sums, details, differences);
#pragma GCC unroll 2
  for (int plane = 1; plane < kPlanes; ++plane) {
    const int first = first_cell_channel(plane) / kFloatLanes;
    plane_features<ChromaLanes, kChromaVectors>(args.prediction, cell, plane, sums, details + first,
                                                differences + first);
  }
  store_all_bf16(args.detail.halves() + args.detail.index(cell.x, cell.y), details);
  store_all_bf16(args.difference.halves() + args.difference.index(cell.x, cell.y), differences);
  float used[kUsedSideChannels];
  side_features(args, cell.x, cell.y, sums, used);
  Floats side[kSideChannels / kFloatLanes] = {};
  memcpy(side, used, sizeof used);
  store_all_bf16(args.side.halves() + args.side.index(cell.x, cell.y), side);
}

template <int kDistance>
constexpr int lane_beside(int lane) {
  return lane ^ kDistance;
}

// Every lane gets its four's (0 + 1) + (2 + 3).
NVC_INLINE Floats sum_fours(Floats values) {
  values += shuffle<kFloatLanes, lane_beside<1>>(values, values);
  return values + shuffle<kFloatLanes, lane_beside<2>>(values, values);
}

NVC_INLINE void cell_residual(const ResidualArgs& args, const Cell& cell) {
  const Prediction& prediction = args.prediction;
  prefetch_ahead(args.source, cell);
  prefetch_ahead<kCellChannels * sizeof(float)>(args.residual, cell);
  float* const residual = args.residual.floats() + args.residual.index(cell.x, cell.y);
  Surroundings::Copies copies;
  const Surroundings luma(prediction, 0, cell, copies);
  float fits[kGateChannels] = {};
  for (int quarter = 0; quarter < 4; quarter += kQuartersInVector) {
    FitSums<Floats> sums;
    for (int row = 0; row < 4; ++row) {
      const auto lanes = quarter_rows(quarter, row);
      const Bases<Floats> bases = luma.bases(lanes);
      const Floats error = lanes.load(cell.of(args.source, 0)) - bases.prediction;
      sums.add(bases, error);
      lanes.store(residual, error * cell.inverse_steps[0]);
    }
    for (int b = 0; b < kBases; ++b) {
      const Floats gates =
          fitted_gate(sum_fours(sums.products[b]), sum_fours(sums.energies[b]), cell.steps[0]);
      for (int i = 0; i < kQuartersInVector; ++i) fits[gate_channel(b, quarter + i)] = gates[4 * i];
    }
  }
  Floats fit[kGateChannels / kFloatLanes];
  memcpy(fit, fits, sizeof fits);
  store_all_bf16(args.fit.halves() + args.fit.index(cell.x, cell.y), fit);
  for (int plane = 1; plane < kPlanes; ++plane) {
    for (int v = 0; v < kChromaVectors; ++v) {
      const auto lanes = ChromaLanes::nth(v);
      const auto load = [&](const PictureView& picture) { return lanes.load(cell.of(picture, plane)); };
      lanes.store(residual + first_cell_channel(plane),
                  (load(args.source) - predicted(load(prediction.l0), load(prediction.l1))) *
                      cell.inverse_steps[plane]);
    }
  }
}

constexpr int quarter_of_lane(int lane) { return lane / 4; }

NVC_INLINE void reconstruct_cell(const ReconstructArgs& args, const Cell& cell) {
  prefetch_ahead(args.output, cell);
  prefetch_ahead<kCellChannels * sizeof(float)>(args.residual, cell);
  prefetch_ahead<kGateChannels * sizeof(float)>(args.gates, cell);
  const float* const residual = args.residual.floats() + args.residual.index(cell.x, cell.y);
  float limited[kGateChannels];
  for (int c = 0; c < kGateChannels; c += kFloatLanes)
    store_vector(limited + c,
                 limit_gate(load_floats(args.gates.floats() + args.gates.index(cell.x, cell.y) + c)));
  Floats gates[kBases];
  const auto rebuilt = [&](const Surroundings& references, int plane, const auto& lanes) {
    return add_residual(references.bases(lanes).mix(gates), lanes.load(residual + first_cell_channel(plane)),
                        cell.steps[plane]);
  };

  Surroundings::Copies copies;
  const Surroundings luma(args.prediction, 0, cell, copies);
  for (int quarter = 0; quarter < 4; quarter += kQuartersInVector) {
    for (int b = 0; b < kBases; ++b) {
      const Floats fours = load_runs<kFloatLanes, 4>(limited + gate_channel(b, 0) + quarter, 0);
      gates[b] = shuffle<kFloatLanes, quarter_of_lane>(fours, fours);
    }
    // With no store between them, the rows share their loads.
    Floats rows[4];
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) rows[row] = rebuilt(luma, 0, quarter_rows(quarter, row));
    for (int row = 0; row < 4; ++row) quarter_rows(quarter, row).store(cell.of(args.output, 0), rows[row]);
  }
  for (int b = 0; b < kBases; ++b) gates[b] = splat(limited[gate_channel(b, kChromaPatch)]);
#pragma GCC unroll 2
  for (int plane = 1; plane < kPlanes; ++plane) {
    const Surroundings chroma(args.prediction, plane, cell, copies);
    for (int v = 0; v < kChromaVectors; ++v)
      ChromaLanes::nth(v).store(cell.of(args.output, plane), rebuilt(chroma, plane, ChromaLanes::nth(v)));
  }
}

template <class Args, auto kCompute>
[[gnu::flatten]] void compute_row(const Args args, int y) {  // a copy that the stores cannot alias
  const Prediction& prediction = args.prediction;
  constexpr int kBlockCells = kStepBlock / kCellSize;
  const int columns = cell_grid(prediction.l0).width;
  for (int left = 0; left < columns; left += kBlockCells) {
    if (prediction.is_skipped(left, y)) continue;
    Cell cell{left, y};
    for (int plane = 0; plane < kPlanes; ++plane) {
      cell.steps[plane] = prediction.step_at(left, y, plane);
      cell.inverse_steps[plane] = 1 / cell.steps[plane];
    }
    for (; cell.x < minimum(left + kBlockCells, columns); ++cell.x) {
      prefetch_ahead(prediction.l0, cell);
      prefetch_ahead(prediction.l1, cell);
      kCompute(args, cell);
    }
  }
}

template <class Args, auto kCompute>
void compute_coded_cells(Queue& queue, const Args& args) {
  parallel_for(queue, cell_grid(args.prediction.l0).height,
               [&](int y) { compute_row<Args, kCompute>(args, y); });
}

}  // namespace

void install_pictures(KernelTable& table) {
  table.picture = {.import_frame = import_frame,
                   .export_frame = export_frame,
                   .features = compute_coded_cells<FeatureArgs, cell_features>,
                   .residual = compute_coded_cells<ResidualArgs, cell_residual>,
                   .reconstruct = compute_coded_cells<ReconstructArgs, reconstruct_cell>};
}

}  // namespace nvc::NVC_ISA
