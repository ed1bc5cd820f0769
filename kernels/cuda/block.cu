// A whole block in one kernel: the hidden layer never leaves the SM.
//
// A thread block takes eight runs of eight positions, and each warp 32 of the channels.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/int8_product.cuh"

namespace nvc::cuda {
namespace {

constexpr int kRun = 8;
constexpr int kRuns = 8;
constexpr int kTilePositions = kRun * kRuns;

template <int kChannels>
struct alignas(16) Tile {
  static constexpr int kStride = kChannels + kTilePadding;
  std::int8_t filtered[kTilePositions * kStride];
  std::int8_t activated[kTilePositions * kStride];
  float peaks[kTilePositions][kChannels / kStripRows];
  float filtered_scales[kTilePositions];
  int positions[kTilePositions];  // in the grid, or -1
};

// Each thread slides eight channels along one run; a column is loaded once and feeds three sums.
template <int kChannels>
__device__ __forceinline__ void depthwise(const BlockArgs& args, Tile<kChannels>& tile) {
  constexpr int kThreadsPerRun = kChannels / 8;
  const TensorView& input = args.input;
  const int run = threadIdx.x / kThreadsPerRun;
  const int channel = threadIdx.x % kThreadsPerRun * 8;
  const int runs_per_row = ceil_div(input.width, kRun);
  const int y = (blockIdx.x * kRuns + run) / runs_per_row;
  const int x = (blockIdx.x * kRuns + run) % runs_per_row * kRun;

  uint4 packed[kRun + 2][3];
#pragma unroll
  for (int i = 0; i < kRun + 2; ++i) {
#pragma unroll
    for (int row = 0; row < 3; ++row) {
      const Bf16* from =
          input.halves() + row_offset((y + row - 1) * input.width + x - 1, kChannels) + i * kChannels;
      packed[i][row] = input.contains(x + i - 1, y + row - 1) ? load_packed(from + channel) : uint4{};
    }
  }
  Octet taps[9];
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) taps[tap] = load_octet(args.depthwise + tap * kChannels + channel);

  Octet sums[kRun] = {};
#pragma unroll
  for (int i = 0; i < kRun + 2; ++i) {
#pragma unroll
    for (int row = 0; row < 3; ++row) {
      const Octet values = unpack_bf16(packed[i][row]);
#pragma unroll
      for (int column = 0; column < 3; ++column) {
        if (i - column < 0 || i - column >= kRun) continue;
#pragma unroll
        for (int c = 0; c < 8; ++c) {
          sums[i - column][c] = Math<float>::fma(values[c], taps[3 * column + row][c], sums[i - column][c]);
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const RowQuantiser quantiser(largest_in_group<kThreadsPerRun>(peak_of(sums[i])));
    const int position = run * kRun + i;
    store_quantised(tile.filtered + position * tile.kStride + channel, sums[i], quantiser.inverse());
    if (channel == 0) {
      tile.filtered_scales[position] = quantiser.scale();
      tile.positions[position] = input.contains(x + i, y) ? y * input.width + x + i : -1;
    }
  }
}

// A warp's weights for a whole product. They are loaded ahead of the barrier that precedes it.
template <int kChannels>
struct Strip {
  WeightStep steps[kChannels / kStepDepth];

  __device__ __forceinline__ Strip(const MatrixView& matrix, int first_row) {
#pragma unroll
    for (int step = 0; step < kChannels / kStepDepth; ++step)
      steps[step] = load_weights(matrix, first_row, kChannels, step);
  }

  __device__ __forceinline__ WarpSums<kRuns> times(const std::int8_t* values) const {
    WarpSums<kRuns> sums;
#pragma unroll
    for (int step = 0; step < kChannels / kStepDepth; ++step) {
      sums.add(values + step * kStepDepth, Tile<kChannels>::kStride, steps[step]);
    }
    return sums;
  }
};

template <int kChannels>
__global__ void __launch_bounds__(kChannels) block_kernel(const __grid_constant__ BlockArgs args) {
  __shared__ Tile<kChannels> tile;
  const int warp = threadIdx.x / kWarp;
  const int offset = threadIdx.x % kWarp / 4;  // of this lane's position in every run
  const int channel = warp * kStripRows + threadIdx.x % 4 * 8;

  depthwise(args, tile);
  Strip<kChannels> weights(args.expand, warp * kStripRows);
  __syncthreads();

  Octet totals[kRuns];
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const int position = maximum(tile.positions[run * kRun + offset], 0);
    totals[run] = load_octet(args.input.halves() + row_offset(position, kChannels) + channel);
  }

  for (int first_row = 0; first_row < args.groups * kChannels; first_row += kChannels) {
    const WarpSums<kRuns> expanded = weights.times(tile.filtered);
    const Octet bias = load_octet(args.bias + first_row + channel);
    const Octet expand_scales = load_octet(args.expand.scales + first_row + channel);
    weights = Strip<kChannels>(args.project, first_row + warp * kStripRows);
    Octet hidden[kRuns];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      hidden[run] = expanded.added_to(bias, run, tile.filtered_scales[run * kRun + offset], expand_scales);
#pragma unroll
      for (float& value : hidden[run].values) value = hardswish(value);
      const float peak = largest_in_group<4>(peak_of(hidden[run]));
      if (threadIdx.x % 4 == 0) tile.peaks[run * kRun + offset][warp] = peak;
    }
    __syncthreads();

    float hidden_scales[kRuns];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      float peak = 0;
#pragma unroll
      for (const float warp_peak : tile.peaks[run * kRun + offset]) peak = fmaxf(peak, warp_peak);
      const RowQuantiser quantiser(peak);
      hidden_scales[run] = quantiser.scale();
      store_quantised(tile.activated + (run * kRun + offset) * tile.kStride + channel, hidden[run],
                      quantiser.inverse());
    }
    __syncthreads();

    const WarpSums<kRuns> projected = weights.times(tile.activated);
    const Octet project_scales = load_octet(args.project.scales + first_row + channel);
    if (first_row + kChannels < args.groups * kChannels) {
      weights = Strip<kChannels>(args.expand, first_row + kChannels + warp * kStripRows);
    }
#pragma unroll
    for (int run = 0; run < kRuns; ++run)
      totals[run] = projected.added_to(totals[run], run, hidden_scales[run], project_scales);
  }

#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const int position = tile.positions[run * kRun + offset];
    if (position >= 0)
      store_octet(args.output.halves() + row_offset(position, kChannels) + channel,
                  limit_activations(totals[run]));
  }
}

void block(Queue& queue, const BlockArgs& args) {
  const int channels = args.input.channels;
  const auto kernel = channels == 32    ? block_kernel<32>
                      : channels == 64  ? block_kernel<64>
                      : channels == 128 ? block_kernel<128>
                                        : block_kernel<256>;
  const int runs = ceil_div(args.input.width, kRun) * args.input.height;
  launch(queue, kernel, {dim3(ceil_div(runs, kRuns)), dim3(channels)}, args);
}

}  // namespace

void install_block(KernelTable& table) { table.network.block = block; }

}  // namespace nvc::cuda
