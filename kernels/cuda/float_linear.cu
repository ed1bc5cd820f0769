// The float linear layer. A thread block takes 128 positions and 96 outputs, a thread 8 of each.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/linear_tile.cuh"

namespace nvc::cuda {
namespace {

constexpr int kTilePositions = 128;
constexpr int kStripOutputs = 32;
constexpr int kStrips = 3;
constexpr int kThreads = 2 * kStrips * kWarp;
constexpr int kStepDepth = 16;
constexpr int kRows = 8;
constexpr int kValuePieces = kTilePositions * kStepDepth / 4;
constexpr int kValueRounds = ceil_div(kValuePieces, kThreads);

struct alignas(16) Stage {
  Quad values[kTilePositions][kStepDepth / 4 + 1];  // padded against bank conflicts
  Quad weights[kStrips][kStepDepth][kStripOutputs / 4];
};

// Shared memory serves 16-byte loads twice as fast if lanes that differ in bit 0, or in bit 1, read the same.
__device__ __forceinline__ int own_row(int i) {
  return threadIdx.x / kWarp % 2 * 64 + 8 * i + threadIdx.x % kWarp / 8 * 2 + threadIdx.x % 2;
}
__device__ __forceinline__ int own_quad(int i) { return 4 * i + threadIdx.x / 2 % 4; }
__device__ __forceinline__ int own_strip() { return threadIdx.x / (2 * kWarp); }

// Starts copying one step's values and weights. `sources` holds the input's index for each of this thread's
// pieces, or -1.
__device__ __forceinline__ void fetch(const LinearInput& input, const std::ptrdiff_t (&sources)[kValueRounds],
                                      int first_row, int column, Stage& stage) {
  const std::ptrdiff_t weights_at = float_weight_index(first_row, column, input.tensor.channels);
#pragma unroll
  for (int round = 0; round < 2; ++round) {
    const int piece = round * 2 * kWarp + threadIdx.x % (2 * kWarp);
    fetch_piece(stage.weights[own_strip()][0] + piece, static_cast<const float*>(input.matrix.weights),
                weights_at, 4 * piece);
  }
#pragma unroll
  for (int round = 0; round < kValueRounds; ++round) {
    const int piece = round * kThreads + threadIdx.x;
    if (piece < kValuePieces)
      fetch_piece(&stage.values[piece / 4][piece % 4], input.tensor.floats(), sources[round],
                  column + piece % 4 * 4);
  }
}

__device__ __forceinline__ void multiply(const Stage& stage, Quad (&totals)[2][kRows]) {
#pragma unroll
  for (int k = 0; k < kStepDepth; k += 4) {
    Quad values[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) values[r] = stage.values[own_row(r)][k / 4];
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const Quad weights = stage.weights[own_strip()][k + j / 2][own_quad(j % 2)];
#pragma unroll
      for (int i = 0; i < 4 * kRows; ++i) {
        float& total = totals[j % 2][i / 4][i % 4];
        total = Math<float>::fma(values[i / 4][j / 2], weights[i % 4], total);
      }
    }
  }
}

__global__ void __launch_bounds__(kThreads, 2) float_linear_kernel(const __grid_constant__ LinearArgs args) {
  __shared__ Stage stages[2];
  __shared__ Position tile_positions[kTilePositions];
  if (threadIdx.x < kTilePositions)
    tile_positions[threadIdx.x] = phase_position(args, blockIdx.x * kTilePositions + threadIdx.x);
  __syncthreads();
  await_earlier_kernels();
  const int wanted_strip = (blockIdx.y * kStrips + own_strip()) * kStripOutputs;
  const int strip = minimum(wanted_strip, args.output.channels - kStripOutputs);

  int positions[kRows];
  const auto find_positions = [&] {
#pragma unroll
    for (int r = 0; r < kRows; ++r) positions[r] = tile_positions[own_row(r)].index;
  };
  find_positions();
  Quad totals[2][kRows];
  start_totals(args, positions, strip + 4 * own_quad(0), totals[0]);
  start_totals(args, positions, strip + 4 * own_quad(1), totals[1]);

  for (int i = 0; i < args.input_count; ++i) {
    const LinearInput& input = args.inputs[i];
    std::ptrdiff_t sources[kValueRounds];
#pragma unroll
    for (int round = 0; round < kValueRounds; ++round) {
      const Position& position = tile_positions[(round * kThreads + threadIdx.x) / 4 % kTilePositions];
      sources[round] = position.index < 0 ? -1 : input.index_for(position.x, position.y);
    }
    // An input has an even number of steps, so no warp still reads the first stage.
    const int steps = input.tensor.channels / kStepDepth;
    fetch(input, sources, phase_first_row(args) + strip, 0, stages[0]);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      await_pieces();
      __syncthreads();
      if (step + 1 < steps)
        fetch(input, sources, phase_first_row(args) + strip, (step + 1) * kStepDepth, stages[(step + 1) % 2]);
      multiply(stages[step % 2], totals);
    }
  }
  if (strip != wanted_strip) return;
  find_positions();
  write_totals(args, positions, strip + 4 * own_quad(0), totals[0]);
  write_totals(args, positions, strip + 4 * own_quad(1), totals[1]);
}

void float_linear(Queue& queue, const LinearArgs& args) {
  const dim3 blocks(ceil_div(positions_per_phase(args), kTilePositions),
                    ceil_div(args.output.channels, kStrips * kStripOutputs), args.phases);
  launch_early<float_linear_kernel>(queue, {blocks, kThreads}, args);
}

}  // namespace

void install_float_linear(KernelTable& table) { table.network.float_linear = float_linear; }

}  // namespace nvc::cuda
