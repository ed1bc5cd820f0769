// The float linear layer. A thread block takes 128 positions of phase blockIdx.z and 96 outputs, a thread 8
// and 12 of them.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/linear_tile.cuh"

namespace nvc::cuda {
namespace {

constexpr int kTilePositions = 128;
constexpr int kStripOutputs = 32;
constexpr int kStrips = 3;
constexpr int kThreads = 128;
constexpr int kStepDepth = 16;
constexpr int kRows = 8;
constexpr int kRounds = kTilePositions * kStepDepth / 4 / kThreads;
constexpr int kRowsPerRound = kTilePositions / kRounds;

struct alignas(16) Stage {
  Quad values[kTilePositions][kStepDepth / 4 + 1];  // padded against bank conflicts
  Quad weights[kStrips][kStepDepth][kStripOutputs / 4];
};

// Shared memory serves 16-byte loads twice as fast if lanes that differ in bit 0, or in bit 1, read the same.
__device__ __forceinline__ int own_row(int i) {
  return threadIdx.x / kWarp * 32 + 4 * i + threadIdx.x / 16 % 2 * 2 + threadIdx.x % 2;
}
__device__ __forceinline__ int own_quad() { return threadIdx.x / 2 % 8; }

// A strip past the last output repeats the last one.
__device__ __forceinline__ int first_output(const LinearArgs& args, int strip) {
  return minimum<int>((blockIdx.y * kStrips + strip) * kStripOutputs, args.output.channels - kStripOutputs);
}

// Where this thread's pieces of an input's first step lie.
struct Pieces {
  const float* values[kRounds];
  bool exist[kRounds];
  const float* weights[kStrips];

  __device__ __forceinline__ Pieces(const LinearArgs& args, const LinearInput& input,
                                    const Position* positions) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const Position& position = positions[round * kRowsPerRound + threadIdx.x / 4];
      const std::ptrdiff_t at = input.index_for(position.x, position.y);
      exist[round] = at >= 0;
      values[round] = input.tensor.floats() + maximum<std::ptrdiff_t>(at, 0) + threadIdx.x % 4 * 4;
    }
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      weights[strip] = static_cast<const float*>(input.matrix.weights) + 4 * threadIdx.x +
                       float_weight_index(blockIdx.z * args.output.channels + first_output(args, strip), 0,
                                          input.tensor.channels);
    }
  }

  __device__ __forceinline__ void fetch(int step, Stage& stage) const {
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip)
      fetch_piece(stage.weights[strip][0] + threadIdx.x, weights[strip] + step * kStepDepth * kStripOutputs);
#pragma unroll
    for (int round = 0; round < kRounds; ++round)
      fetch_piece(&stage.values[round * kRowsPerRound + threadIdx.x / 4][threadIdx.x % 4],
                  values[round] + step * kStepDepth, exist[round]);
  }
};

__device__ __forceinline__ void multiply(const Stage& stage, Quad (&totals)[kStrips][kRows]) {
#pragma unroll
  for (int k = 0; k < kStepDepth; k += 4) {
    Quad values[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) values[r] = stage.values[own_row(r)][k / 4];
#pragma unroll
    for (int j = 0; j < 4 * kStrips; ++j) {
      const Quad weights = stage.weights[j % kStrips][k + j / kStrips][own_quad()];
#pragma unroll
      for (int i = 0; i < 4 * kRows; ++i) {
        float& total = totals[j % kStrips][i / 4][i % 4];
        total = Math<float>::fma(values[i / 4][j / kStrips], weights[i % 4], total);
      }
    }
  }
}

__global__ void __launch_bounds__(kThreads) float_linear_kernel(const __grid_constant__ LinearArgs args) {
  __shared__ Stage stages[2];
  __shared__ Position tile_positions[kTilePositions];
  tile_positions[threadIdx.x] = phase_position(args, blockIdx.z, blockIdx.x * kTilePositions + threadIdx.x);
  __syncthreads();
  await_earlier_kernels();

  int positions[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) positions[r] = tile_positions[own_row(r)].index;
  Quad totals[kStrips][kRows];
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip)
    start_totals(args, positions, blockIdx.z, first_output(args, strip) + 4 * own_quad(), totals[strip]);

  for (int i = 0; i < args.input_count; ++i) {
    const Pieces pieces(args, args.inputs[i], tile_positions);
    // An input has an even number of steps, so no warp still reads the first stage.
    const int steps = args.inputs[i].tensor.channels / kStepDepth;
    pieces.fetch(0, stages[0]);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      await_pieces();
      __syncthreads();
      if (step + 1 < steps) pieces.fetch(step + 1, stages[(step + 1) % 2]);
      multiply(stages[step % 2], totals);
    }
  }
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    if ((blockIdx.y * kStrips + strip) * kStripOutputs < args.output.channels)
      write_totals(args, positions, first_output(args, strip) + 4 * own_quad(), totals[strip]);
  }
}

void float_linear(Queue& queue, const LinearArgs& args) {
  const dim3 blocks(ceil_div(positions_per_phase(args), kTilePositions),
                    ceil_div(args.output.channels, kStrips * kStripOutputs), args.phases);
  launch_early<float_linear_kernel>(queue, {blocks, kThreads}, args);
}

}  // namespace

void install_float_linear(KernelTable& table) { table.network.float_linear = float_linear; }

}  // namespace nvc::cuda
