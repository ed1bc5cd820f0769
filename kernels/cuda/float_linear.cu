// The float linear layer. A thread block takes 128 positions and 32 outputs, a thread 4 and 8 of them.
#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/install.cuh"
#include "kernels/cuda/linear_tile.cuh"

namespace nvc::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kTilePositions = 128;
constexpr int kTileOutputs = 32;
constexpr int kStepDepth = 32;
constexpr int kRows = 4;
constexpr int kRowSpacing = kTilePositions / kRows;

struct alignas(16) Stage {
  float values[kTilePositions][kStepDepth + 4];  // padded against bank conflicts
  float weights[kStepDepth][kTileOutputs];
};

// Starts copying one step's values and weights. `sources` holds each position's index in the input, or -1.
__device__ __forceinline__ void fetch(const LinearInput& input, const std::ptrdiff_t* sources, int first_row,
                                      int column, Stage& stage) {
  const float* weights = static_cast<const float*>(input.matrix.weights) +
                         float_weight_index(first_row, column, input.tensor.channels);
#pragma unroll
  for (int at = threadIdx.x * 4; at < kStepDepth * kTileOutputs; at += kThreads * 4) {
    __pipeline_memcpy_async(&stage.weights[0][0] + at, weights + at, sizeof(float4));
  }
  const int channel = threadIdx.x % 8 * 4;
#pragma unroll
  for (int row = threadIdx.x / 8; row < kTilePositions; row += kThreads / 8) {
    float* to = &stage.values[row][channel];
    if (sources[row] < 0) {
      *reinterpret_cast<float4*>(to) = float4{};
    } else {
      __pipeline_memcpy_async(to, input.tensor.floats() + sources[row] + column + channel, sizeof(float4));
    }
  }
  __pipeline_commit();
}

__device__ __forceinline__ void multiply(const Stage& stage, Octet (&totals)[kRows]) {
#pragma unroll
  for (int k = 0; k < kStepDepth; k += 4) {
    float values[kRows][4];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      *reinterpret_cast<float4*>(values[r]) =
          *reinterpret_cast<const float4*>(&stage.values[r * kRowSpacing + threadIdx.x / 4][k]);
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const auto* from = reinterpret_cast<const float4*>(&stage.weights[k + j][threadIdx.x % 4 * 8]);
      const Octet weights{from[0].x, from[0].y, from[0].z, from[0].w,
                          from[1].x, from[1].y, from[1].z, from[1].w};
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
#pragma unroll
        for (int i = 0; i < 8; ++i) totals[r][i] = Math<float>::fma(values[r][j], weights[i], totals[r][i]);
      }
    }
  }
}

__global__ void __launch_bounds__(kThreads) float_linear_kernel(const __grid_constant__ LinearArgs args) {
  __shared__ Stage stages[2];
  __shared__ std::ptrdiff_t sources[kTilePositions];
  const int first_position = blockIdx.y * kTilePositions;
  const int first_row = phase_first_row(args) + blockIdx.x * kTileOutputs;
  const int channel = blockIdx.x * kTileOutputs + threadIdx.x % 4 * 8;

  int positions[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const Position position = phase_position(args, first_position + r * kRowSpacing + threadIdx.x / 4);
    positions[r] = position.inside ? position.y * args.output.width + position.x : -1;
  }
  Octet totals[kRows];
  start_totals(args, positions, channel, totals);

  const Position own = phase_position(args, first_position + threadIdx.x);
  for (int i = 0; i < args.input_count; ++i) {
    const LinearInput& input = args.inputs[i];
    sources[threadIdx.x] = own.inside ? input.index_for(own.x, own.y) : -1;
    __syncthreads();
    const int steps = input.tensor.channels / kStepDepth;
    fetch(input, sources, first_row, 0, stages[0]);
    for (int step = 0; step < steps; ++step) {
      __pipeline_wait_prior(0);
      __syncthreads();
      if (step + 1 < steps) fetch(input, sources, first_row, (step + 1) * kStepDepth, stages[(step + 1) % 2]);
      multiply(stages[step % 2], totals);
    }
  }
  write_totals(args, positions, channel, totals);
}

void float_linear(Queue& queue, const LinearArgs& args) {
  const dim3 blocks(args.output.channels / kTileOutputs, ceil_div(positions_per_phase(args), kTilePositions),
                    args.phases);
  launch(queue, float_linear_kernel, {blocks, kThreads}, args);
}

}  // namespace

void install_float_linear(KernelTable& table) { table.network.float_linear = float_linear; }

}  // namespace nvc::cuda
