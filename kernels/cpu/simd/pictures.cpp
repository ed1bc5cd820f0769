// The picture kernels, on vectors of eight channels: a row of a cell's luma, or two rows of its chroma.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/reference/frame_conversion.h"

namespace nvc::NVC_ISA {
namespace {

constexpr int kCellVectors = kCellChannels / 8;
constexpr int kLumaVectors = kCellLumaChannels / 8;

NVC_INLINE constexpr int plane_of(int vector) {
  return vector < kLumaVectors ? 0 : 1 + (vector - kLumaVectors) / 2;
}

NVC_INLINE Sample* first_sample(const PictureView& picture, int x, int y, int vector) {
  const int plane = plane_of(vector);
  const int row = plane == 0 ? vector : vector % 2 * 2;
  return picture.row(plane, y * cell_side(plane) + row) + row_offset(x, cell_side(plane));
}

NVC_INLINE Floats8 load_samples(const PictureView& picture, int x, int y, int vector) {
  const Sample* first = first_sample(picture, x, y, vector);
  if (vector < kLumaVectors) return floats_from_int16(load_vector<__m128i>(first));
  return floats_from_int16(_mm_set_epi64x(load_vector<std::int64_t>(first + picture.plane_width(1)),
                                          load_vector<std::int64_t>(first)));
}

NVC_INLINE void store_samples(const PictureView& picture, int x, int y, int vector, Floats8 values) {
  Sample* first = first_sample(picture, x, y, vector);
  const __m128i samples = round_to_int16(values);
  if (vector < kLumaVectors) {
    store_vector(first, samples);
  } else {
    store_vector(first, _mm_cvtsi128_si64(samples));
    store_vector(first + picture.plane_width(1), _mm_extract_epi64(samples, 1));
  }
}

NVC_INLINE Cross<Floats8> load_crosses(const PictureView& picture, int x, int y) {
  const auto at = [&](int column, int row) {
    return floats_from_int16(load_vector<__m128i>(picture.row(0, row) + column));
  };
  const Floats8 centre = at(x, y);
  return {
      centre, x > 0 ? at(x - 1, y) : __builtin_shufflevector(centre, centre, 0, 0, 1, 2, 3, 4, 5, 6),
      x + 8 < picture.width ? at(x + 1, y) : __builtin_shufflevector(centre, centre, 1, 2, 3, 4, 5, 6, 7, 7),
      at(x, maximum(y - 1, 0)), at(x, minimum(y + 1, picture.height - 1))};
}

NVC_INLINE Bases<Floats8> load_bases(const Prediction& prediction, int cell_x, int cell_y, int row) {
  const int x = cell_x * kCellSize;
  const int y = cell_y * kCellSize + row;
  return {load_crosses(prediction.l0, x, y), load_crosses(prediction.l1, x, y)};
}

// Of two rows of a cell's chroma, from (x, y).
NVC_INLINE Cross<Floats8> load_chroma_crosses(const PictureView& picture, int plane, int x, int y) {
  const auto at = [&](int column, int upper, int lower) {
    return floats_from_int16(_mm_set_epi64x(load_vector<std::int64_t>(picture.row(plane, lower) + column),
                                            load_vector<std::int64_t>(picture.row(plane, upper) + column)));
  };
  const Floats8 centre = at(x, y, y + 1);
  return {
      centre, x > 0 ? at(x - 1, y, y + 1) : __builtin_shufflevector(centre, centre, 0, 0, 1, 2, 4, 4, 5, 6),
      x + 4 < picture.plane_width(plane) ? at(x + 1, y, y + 1)
                                         : __builtin_shufflevector(centre, centre, 1, 2, 3, 3, 5, 6, 7, 7),
      at(x, maximum(y - 1, 0), y), at(x, y + 1, minimum(y + 2, picture.plane_height(plane) - 1))};
}

// Every lane gets its half's (0 + 1) + (2 + 3).
NVC_INLINE Floats8 sum_halves(Floats8 values) {
  values += __builtin_shufflevector(values, values, 1, 0, 3, 2, 5, 4, 7, 6);
  return values + __builtin_shufflevector(values, values, 2, 3, 0, 1, 6, 7, 4, 5);
}

// Exact for a cell's samples.
NVC_INLINE int sum_lanes(Floats8 values) {
  const Floats8 halves = sum_halves(values);
  return static_cast<int>(halves[0] + halves[4]);
}

void cell_features(const FeatureArgs& args, const float (&inverses)[3], int x, int y) {
  Floats8 means[kCellVectors];
  Floats8 totals[3] = {};
  Floats8 spreads[3] = {};
  const std::ptrdiff_t at = args.detail.index(x, y);
#pragma GCC unroll 12
  for (int v = 0; v < kCellVectors; ++v) {
    const Floats8 l0 = load_samples(args.prediction.l0, x, y, v);
    const Floats8 l1 = load_samples(args.prediction.l1, x, y, v);
    means[v] = predicted(l0, l1);
    totals[plane_of(v)] += l0 + l1;
    spreads[plane_of(v)] += Math<Floats8>::abs(l0 - l1);
    store_bf16(args.difference.halves() + at + 8 * v, (l0 - l1) * inverses[plane_of(v)]);
  }
  CellSums sums;
  for (int plane = 0; plane < kPlanes; ++plane) {
    sums.total[plane] = sum_lanes(totals[plane]);
    sums.spread[plane] = sum_lanes(spreads[plane]);
  }
#pragma GCC unroll 12
  for (int v = 0; v < kCellVectors; ++v) {
    store_bf16(args.detail.halves() + at + 8 * v,
               (means[v] - sums.mean(plane_of(v))) * inverses[plane_of(v)]);
  }
  float side[kUsedSideChannels];
  side_features(args, x, y, sums, side);
  Bf16* side_channels = args.side.halves() + args.side.index(x, y);
  memset(side_channels, 0, sizeof(Bf16) * kSideChannels);
  for (int c = 0; c < kUsedSideChannels; c += 8)
    store_bf16(side_channels + c, load_vector<Floats8>(side + c));
}

void cell_residual(const ResidualArgs& args, const float (&inverses)[3], int x, int y) {
  const Prediction& prediction = args.prediction;
  float* residual = args.residual.floats() + args.residual.index(x, y);
  Bf16* fit = args.fit.halves() + args.fit.index(x, y);
  memset(fit, 0, sizeof(Bf16) * kGateChannels);
  for (int half = 0; half < 2; ++half) {
    FitSums<Floats8> sums;
    for (int row = 4 * half; row < 4 * half + 4; ++row) {
      const Bases<Floats8> bases = load_bases(prediction, x, y, row);
      const Floats8 error = load_samples(args.source, x, y, row) - bases.prediction;
      sums.add(bases, error);
      store_vector(residual + 8 * row, error * inverses[0]);
    }
    for (int b = 0; b < kBases; ++b) {
      const Floats8 gates = fitted_gate(sum_halves(sums.products[b]), sum_halves(sums.energies[b]),
                                        prediction.step_at(x, y, 0));
      fit[4 * b + 2 * half] = to_bf16(gates[0]);
      fit[4 * b + 2 * half + 1] = to_bf16(gates[4]);
    }
  }
  for (int v = kLumaVectors; v < kCellVectors; ++v) {
    const Floats8 mean =
        predicted(load_samples(prediction.l0, x, y, v), load_samples(prediction.l1, x, y, v));
    store_vector(residual + 8 * v, (load_samples(args.source, x, y, v) - mean) * inverses[plane_of(v)]);
  }
}

void reconstruct_cell(const ReconstructArgs& args, int x, int y) {
  const Prediction& prediction = args.prediction;
  const float* residual = args.residual.floats() + args.residual.index(x, y);
  const auto finish = [&](int v, Floats8 mixed, float step) {
    store_samples(args.output, x, y, v, add_residual(mixed, load_vector<Floats8>(residual + 8 * v), step));
  };
  for (int half = 0; half < 2; ++half) {
    Floats8 gates[kBases];
    for (int b = 0; b < kBases; ++b) {
      const float* pair = args.gates.floats() + args.gates.index(x, y) + 4 * b + 2 * half;
      gates[b] = limit_gate<Floats8>(_mm256_set_m128(_mm_set1_ps(pair[1]), _mm_set1_ps(pair[0])));
    }
    for (int row = 4 * half; row < 4 * half + 4; ++row) {
      finish(row, load_bases(prediction, x, y, row).mix(gates), prediction.step_at(x, y, 0));
    }
  }
  Floats8 gates[kBases];
  for (int b = 0; b < kBases; ++b)
    gates[b] = Math<Floats8>::splat(
        limit_gate(args.gates.floats()[args.gates.index(x, y) + gate_channel(b, kChromaPatch)]));
  for (int v = kLumaVectors; v < kCellVectors; ++v) {
    const auto crosses = [&](const PictureView& picture) {
      return load_chroma_crosses(picture, plane_of(v), 4 * x, 4 * y + v % 2 * 2);
    };
    finish(v, Bases<Floats8>(crosses(prediction.l0), crosses(prediction.l1)).mix(gates),
           prediction.step_at(x, y, plane_of(v)));
  }
}

template <class Args, auto Cell>
void with_inverse_steps(Queue& queue, const Args& shared_args) {
  const PictureView& picture = shared_args.prediction.l0;
  parallel_for(queue, picture.height / kCellSize, [&](int y) {
    const Args args = shared_args;  // a copy that the stores cannot alias
    float inverses[3] = {};
    for (int x = 0; x < picture.width / kCellSize; ++x) {
      if (x % (kStepBlock / kCellSize) == 0) {
        for (int plane = 0; plane < kPlanes; ++plane)
          inverses[plane] = 1 / args.prediction.step_at(x, y, plane);
      }
      if (!args.prediction.is_skipped(x, y)) Cell(args, inverses, x, y);
    }
  });
}

void reconstruct(Queue& queue, const ReconstructArgs& args) {
  for_each_position(queue, args.residual, [&](int x, int y) {
    if (!args.prediction.is_skipped(x, y)) reconstruct_cell(args, x, y);
  });
}

}  // namespace

void install_pictures(KernelTable& table) {
  table.picture = {.import_frame = import_frame,
                   .export_frame = export_frame,
                   .features = with_inverse_steps<FeatureArgs, cell_features>,
                   .residual = with_inverse_steps<ResidualArgs, cell_residual>,
                   .reconstruct = reconstruct};
}

}  // namespace nvc::NVC_ISA
