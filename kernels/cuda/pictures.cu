// The picture kernels. Eight threads share a cell: each takes a row of its luma and four of its chroma
// samples.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/octet.cuh"
#include "kernels/picture/arithmetic.h"

namespace nvc::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kSamplesPerThread = 8;

template <class Value>
__global__ void import_kernel(const FrameView from, const PictureView to) {
  const int plane = blockIdx.z;
  const int x = (blockIdx.x * blockDim.x + threadIdx.x) * kSamplesPerThread;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= to.plane_width(plane) || y >= to.plane_height(plane)) return;
  const Value* stored = from.row<Value>(plane, minimum(y, from.plane_height(plane) - 1));
  Samples<kSamplesPerThread> samples;
#pragma unroll
  for (int i = 0; i < kSamplesPerThread; ++i)
    samples.values[i] = import_sample(stored[minimum(x + i, from.plane_width(plane) - 1)]);
  to.run<kSamplesPerThread>(plane, x, y) = samples;
}

template <class Value>
__global__ void export_kernel(const PictureView from, const FrameView to) {
  struct alignas(kSamplesPerThread * sizeof(Value)) Stored {
    Value values[kSamplesPerThread];
  };
  const int plane = blockIdx.z;
  const int x = (blockIdx.x * blockDim.x + threadIdx.x) * kSamplesPerThread;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= to.plane_width(plane) || y >= to.plane_height(plane)) return;
  const auto samples = from.run<kSamplesPerThread>(plane, x, y);
  Stored stored;
#pragma unroll
  for (int i = 0; i < kSamplesPerThread; ++i) export_sample(samples.values[i], stored.values[i]);
  Value* first = to.row<Value>(plane, y) + x;
  if (x + kSamplesPerThread <= to.plane_width(plane) &&
      reinterpret_cast<std::uintptr_t>(first) % sizeof(Stored) == 0) {
    *reinterpret_cast<Stored*>(first) = stored;
    return;
  }
#pragma unroll
  for (int i = 0; i < kSamplesPerThread; ++i) {
    if (x + i < to.plane_width(plane)) first[i] = stored.values[i];
  }
}

LaunchShape plane_shape(const PictureView& picture) {
  const dim3 threads(kWarp, kThreads / kWarp);
  return {dim3(ceil_div<int>(picture.width, threads.x * kSamplesPerThread), picture.height / threads.y, 3),
          threads};
}

// Threads past the grid's right edge repeat its last cell, to take part in shuffles, and store nothing.
struct CellRow {
  int x;
  int y;
  int row;
  bool inside;

  __device__ explicit CellRow(const TensorView& grid)
      : x((blockIdx.x * kThreads + threadIdx.x) / kCellSize),
        y(blockIdx.y),
        row(threadIdx.x % kCellSize),
        inside(x < grid.width) {
    x = minimum(x, grid.width - 1);
  }

  [[nodiscard]] __device__ int luma_channel() const { return 8 * row; }
  [[nodiscard]] __device__ int chroma_plane() const { return 1 + row / 4; }
  [[nodiscard]] __device__ int chroma_channel() const { return kCellLumaChannels + 4 * row; }
  [[nodiscard]] __device__ Samples<8>& luma(const PictureView& picture) const {
    return picture.run<8>(0, 8 * x, 8 * y + row);
  }
  [[nodiscard]] __device__ Samples<4>& chroma(const PictureView& picture) const {
    return picture.run<4>(chroma_plane(), 4 * x, 4 * y + row % 4);
  }
};

LaunchShape cell_shape(const TensorView& grid, int threads_per_cell = kCellSize) {
  return {dim3(ceil_div(grid.width * threads_per_cell, kThreads), grid.height), kThreads};
}

// A run of samples with its neighbours.
template <int kCount>
struct Surround {
  Samples<kCount> centre, up, down;
  Sample left, right;

  __device__ Surround(const PictureView& picture, int plane, int x, int y)
      : centre(picture.run<kCount>(plane, x, y)),
        up(picture.run<kCount>(plane, x, maximum(y - 1, 0))),
        down(picture.run<kCount>(plane, x, minimum(y + 1, picture.plane_height(plane) - 1))),
        left(picture.row(plane, y)[maximum(x - 1, 0)]),
        right(picture.row(plane, y)[minimum(x + kCount, picture.plane_width(plane) - 1)]) {}

  [[nodiscard]] __device__ __forceinline__ Cross<float> cross(int i) const {
    const auto as_float = [](Sample sample) { return static_cast<float>(sample); };
    return {as_float(centre.values[i]), as_float(i > 0 ? centre.values[maximum(i - 1, 0)] : left),
            as_float(i + 1 < kCount ? centre.values[minimum(i + 1, kCount - 1)] : right),
            as_float(up.values[i]), as_float(down.values[i])};
  }
};

// Sums over aligned groups of `lanes` lanes.
__device__ __forceinline__ int sum_in_group(int value, int lanes) {
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

__device__ __forceinline__ void store_four(Bf16* to, const float (&values)[4]) {
  *reinterpret_cast<uint2*>(to) =
      make_uint2(pack_bf16(values[0], values[1]), pack_bf16(values[2], values[3]));
}

template <int kCount>
__device__ __forceinline__ int2 total_and_spread(const Samples<kCount>& l0, const Samples<kCount>& l1) {
  int2 sums{};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    sums.x += l0.values[i] + l1.values[i];
    sums.y += abs(l0.values[i] - l1.values[i]);
  }
  return make_int2(sum_in_group(sums.x, kCount), sum_in_group(sums.y, kCount));
}

template <int kCount>
__device__ __forceinline__ void detail_and_difference(const Samples<kCount>& l0, const Samples<kCount>& l1,
                                                      float mean, float step, float (&detail)[kCount],
                                                      float (&difference)[kCount]) {
  const float inverse = 1 / step;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    detail[i] = (predicted<float>(l0.values[i], l1.values[i]) - mean) * inverse;
    difference[i] = static_cast<float>(l0.values[i] - l1.values[i]) * inverse;
  }
}

__global__ void __launch_bounds__(kThreads) features_kernel(const FeatureArgs args) {
  const Prediction& prediction = args.prediction;
  const CellRow at(args.detail);
  static_assert(kWarp == kStepBlock, "a warp takes one block, and so leaves as a whole");
  if (prediction.is_skipped(at.x, at.y)) return;
  const Samples<8> l0_luma = at.luma(prediction.l0);
  const Samples<8> l1_luma = at.luma(prediction.l1);
  const Samples<4> l0_chroma = at.chroma(prediction.l0);
  const Samples<4> l1_chroma = at.chroma(prediction.l1);
  const int2 luma = total_and_spread(l0_luma, l1_luma);
  const int2 chroma = total_and_spread(l0_chroma, l1_chroma);
  // As the first thread sees them; to the last four, plane 1 is their own V.
  const CellSums sums{{luma.x, chroma.x, __shfl_xor_sync(kAllLanes, chroma.x, 4)},
                      {luma.y, chroma.y, __shfl_xor_sync(kAllLanes, chroma.y, 4)}};
  if (!at.inside) return;

  const std::ptrdiff_t first = args.detail.index(at.x, at.y);
  Octet detail;
  Octet difference;
  detail_and_difference(l0_luma, l1_luma, sums.mean(0), prediction.step_at(at.x, at.y, 0), detail.values,
                        difference.values);
  store_octet(args.detail.halves() + first + at.luma_channel(), detail);
  store_octet(args.difference.halves() + first + at.luma_channel(), difference);
  float chroma_detail[4];
  float chroma_difference[4];
  detail_and_difference(l0_chroma, l1_chroma, sums.mean(1), prediction.step_at(at.x, at.y, at.chroma_plane()),
                        chroma_detail, chroma_difference);
  store_four(args.detail.halves() + first + at.chroma_channel(), chroma_detail);
  store_four(args.difference.halves() + first + at.chroma_channel(), chroma_difference);

  Bf16* const side = args.side.halves() + args.side.index(at.x, at.y);
  if (at.luma_channel() >= kUsedSideChannels && at.luma_channel() < kSideChannels)
    store_octet(side + at.luma_channel(), Octet{});
  if (at.row != 0) return;
  float values[kUsedSideChannels];
  side_features(args, at.x, at.y, sums, values);
#pragma unroll
  for (int c = 0; c < kUsedSideChannels; c += 4)
    store_four(side + c, {values[c], values[c + 1], values[c + 2], values[c + 3]});
}

// Here a thread takes a quarter of a cell's luma, so that it has all terms of the fit, and half a chroma
// plane.
__global__ void __launch_bounds__(kThreads) residual_kernel(const ResidualArgs args) {
  const Prediction& prediction = args.prediction;
  const int cell_x = (blockIdx.x * kThreads + threadIdx.x) / 4;
  const int cell_y = blockIdx.y;
  const int quarter = threadIdx.x % 4;
  if (cell_x >= args.residual.width || prediction.is_skipped(cell_x, cell_y)) return;
  float* residual = args.residual.floats() + args.residual.index(cell_x, cell_y);
  const auto store_errors = [&](int channel, const float(&errors)[4], int plane) {
    const float inverse = 1 / prediction.step_at(cell_x, cell_y, plane);
    *reinterpret_cast<float4*>(residual + channel) =
        make_float4(errors[0] * inverse, errors[1] * inverse, errors[2] * inverse, errors[3] * inverse);
  };

  const float luma_step = prediction.step_at(cell_x, cell_y, 0);
  FitSums<float> columns[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = quarter / 2 * 4 + i;
    const int x = 8 * cell_x + quarter % 2 * 4;
    const Surround<4> l0(prediction.l0, 0, x, 8 * cell_y + row);
    const Surround<4> l1(prediction.l1, 0, x, 8 * cell_y + row);
    const Samples<4> source = args.source.run<4>(0, x, 8 * cell_y + row);
    float errors[4];
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      const Bases<float> bases(l0.cross(column), l1.cross(column));
      errors[column] = static_cast<float>(source.values[column]) - bases.prediction;
      columns[column].add(bases, errors[column]);
    }
    store_errors(8 * row + quarter % 2 * 4, errors, 0);
  }
  Bf16* fit = args.fit.halves() + args.fit.index(cell_x, cell_y) + quarter;
#pragma unroll
  for (int b = 0; b < kGateChannels / 4; ++b) {
    fit[4 * b] = b < kBases ? to_bf16(fitted_gate(columns, b % kBases, luma_step)) : 0;
  }

#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int row = 2 * quarter + i;  // of U and then V
    const auto at = [&](const PictureView& picture) {
      return picture.run<4>(1 + row / 4, 4 * cell_x, 4 * cell_y + row % 4);
    };
    const Samples<4> l0 = at(prediction.l0);
    const Samples<4> l1 = at(prediction.l1);
    const Samples<4> source = at(args.source);
    float errors[4];
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      errors[column] =
          static_cast<float>(source.values[column]) - predicted<float>(l0.values[column], l1.values[column]);
    }
    store_errors(kCellLumaChannels + 4 * row, errors, 1 + row / 4);
  }
}

__global__ void __launch_bounds__(kThreads) reconstruct_kernel(const ReconstructArgs args) {
  const Prediction& prediction = args.prediction;
  const CellRow at(args.residual);
  if (!at.inside || prediction.is_skipped(at.x, at.y)) return;
  const Surround<8> l0(prediction.l0, 0, 8 * at.x, 8 * at.y + at.row);
  const Surround<8> l1(prediction.l1, 0, 8 * at.x, 8 * at.y + at.row);
  const float* residual = args.residual.floats() + args.residual.index(at.x, at.y);
  const Octet luma_residual = load_octet(residual + at.luma_channel());
  const float4 chroma_four = *reinterpret_cast<const float4*>(residual + at.chroma_channel());
  const Surround<4> l0_chroma(prediction.l0, at.chroma_plane(), 4 * at.x, 4 * at.y + at.row % 4);
  const Surround<4> l1_chroma(prediction.l1, at.chroma_plane(), 4 * at.x, 4 * at.y + at.row % 4);

  float chroma_gates[kBases];
  float gates[2][kBases];
#pragma unroll
  for (int b = 0; b < kBases; ++b) {
    const float2 pair = *reinterpret_cast<const float2*>(args.gates.floats() + args.gates.index(at.x, at.y) +
                                                         4 * b + at.row / 4 * 2);
    gates[0][b] = limit_gate(pair.x);
    gates[1][b] = limit_gate(pair.y);
    chroma_gates[b] =
        limit_gate(args.gates.floats()[args.gates.index(at.x, at.y) + gate_channel(b, kChromaPatch)]);
  }
  const float luma_step = prediction.step_at(at.x, at.y, 0);
  Samples<8> luma;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float mixed = Bases<float>(l0.cross(i), l1.cross(i)).mix(gates[i / 4]);
    luma.values[i] = static_cast<Sample>(round_to_int(add_residual(mixed, luma_residual[i], luma_step)));
  }
  at.luma(args.output) = luma;

  const float chroma_residual[4] = {chroma_four.x, chroma_four.y, chroma_four.z, chroma_four.w};
  const float chroma_step = prediction.step_at(at.x, at.y, at.chroma_plane());
  Samples<4> chroma;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float mixed = Bases<float>(l0_chroma.cross(i), l1_chroma.cross(i)).mix(chroma_gates);
    chroma.values[i] =
        static_cast<Sample>(round_to_int(add_residual(mixed, chroma_residual[i], chroma_step)));
  }
  at.chroma(args.output) = chroma;
}

void import_frame(Queue& queue, const FrameView& from, const PictureView& to) {
  launch(queue, from.bit_depth == 8 ? import_kernel<std::uint8_t> : import_kernel<std::uint16_t>,
         plane_shape(to), from, to);
}

void export_frame(Queue& queue, const PictureView& from, const FrameView& to) {
  launch(queue, to.bit_depth == 8 ? export_kernel<std::uint8_t> : export_kernel<std::uint16_t>,
         plane_shape(from), from, to);
}

void features(Queue& queue, const FeatureArgs& args) {
  launch(queue, features_kernel, cell_shape(args.detail), args);
}

void residual(Queue& queue, const ResidualArgs& args) {
  launch(queue, residual_kernel, cell_shape(args.residual, 4), args);
}

void reconstruct(Queue& queue, const ReconstructArgs& args) {
  launch(queue, reconstruct_kernel, cell_shape(args.residual), args);
}

}  // namespace

void install_pictures(KernelTable& table) {
  table.picture = {.import_frame = import_frame,
                   .export_frame = export_frame,
                   .features = features,
                   .residual = residual,
                   .reconstruct = reconstruct};
}

}  // namespace nvc::cuda
