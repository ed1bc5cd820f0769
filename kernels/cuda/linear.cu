// The int8 linear layer: quantising, products and epilogue in one kernel.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/int8_product.cuh"
#include "kernels/cuda/linear_tile.cuh"

namespace nvc::cuda {
namespace {

constexpr int kTilePositions = 32;
constexpr int kThreadsPerPosition = 8;
constexpr int kThreads = kTilePositions * kThreadsPerPosition;
constexpr int kRows = kTilePositions / 8;

// Holds a position's kOctets * 64 channels, or fewer, in registers between finding the peak and quantising.
template <int kOctets>
__device__ __forceinline__ float quantise_input(const LinearInput& input, std::ptrdiff_t at,
                                                std::int8_t* to) {
  const int first = threadIdx.x % kThreadsPerPosition * 8;
  Octet values[kOctets];
  float peak = 0;
#pragma unroll
  for (int i = 0; i < kOctets; ++i) {
    const int channel = first + i * 8 * kThreadsPerPosition;
    values[i] = at >= 0 && channel < input.tensor.channels ? load_octet(input.tensor, at + channel) : Octet{};
  }
#pragma unroll
  for (const Octet& octet : values) peak = fmaxf(peak, peak_of(octet));
  const RowQuantiser quantiser(largest_in_group<kThreadsPerPosition>(peak));
  const float inverse = quantiser.inverse();
#pragma unroll
  for (int i = 0; i < kOctets; ++i) {
    const int channel = first + i * 8 * kThreadsPerPosition;
    if (channel < input.tensor.channels)
      store_quantised(to + channel, input.absolute ? magnitudes(values[i]) : values[i], inverse);
  }
  return quantiser.scale();
}

__global__ void __launch_bounds__(kThreads, 2)
    linear_kernel(const __grid_constant__ LinearArgs args, int stride) {
  extern __shared__ __align__(16) std::int8_t tile[];
  __shared__ float scales[kMaxLinearInputs][kTilePositions];
  __shared__ int tile_positions[kTilePositions];

  const int row = threadIdx.x / kThreadsPerPosition;
  const Position position = phase_position(args, blockIdx.x * kTilePositions + row);
  const bool leads = threadIdx.x % kThreadsPerPosition == 0;
  if (leads) tile_positions[row] = position.inside ? position.y * args.output.width + position.x : -1;
  for (int i = 0, column = 0; i < args.input_count; column += args.inputs[i++].tensor.channels) {
    const LinearInput& input = args.inputs[i];
    const std::ptrdiff_t at = position.inside ? input.index_for(position.x, position.y) : -1;
    std::int8_t* to = tile + row * stride + column;
    const float scale = input.tensor.channels <= 128   ? quantise_input<2>(input, at, to)
                        : input.tensor.channels <= 256 ? quantise_input<4>(input, at, to)
                                                       : quantise_input<kMaxChannels / 64>(input, at, to);
    if (leads) scales[i][row] = scale;
  }
  __syncthreads();

  const int offset = threadIdx.x % kWarp / 4;
  int positions[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) positions[r] = tile_positions[8 * r + offset];
  for (int strip = threadIdx.x / kWarp * kStripRows; strip < args.output.channels; strip += kThreads) {
    const int channel = strip + threadIdx.x % 4 * 8;
    const int first_row = phase_first_row(args) + strip;
    Octet totals[kRows];
    start_totals(args, positions, channel, totals);
    const std::int8_t* values = tile;
    for (int i = 0; i < args.input_count; ++i) {
      const LinearInput& input = args.inputs[i];
      const Octet weight_scales = load_octet(input.matrix.scales + phase_first_row(args) + channel);
      WarpSums<kRows> sums;
#pragma unroll 4
      for (int step = 0; step < input.tensor.channels / kStepDepth; ++step, values += kStepDepth) {
        sums.add(values, stride, load_weights(input.matrix, first_row, input.tensor.channels, step));
      }
#pragma unroll
      for (int r = 0; r < kRows; ++r)
        totals[r] = sums.added_to(totals[r], r, scales[i][8 * r + offset], weight_scales);
    }
    write_totals(args, positions, channel, totals);
  }
}

void linear(Queue& queue, const LinearArgs& args) {
  static_assert(kTilePositions * (kMaxLinearDepth + kTilePadding) < 46 << 10,
                "shared memory past 48 KiB is opt-in");
  int stride = kTilePadding;
  for (int i = 0; i < args.input_count; ++i) stride += args.inputs[i].tensor.channels;
  const dim3 blocks(ceil_div(positions_per_phase(args), kTilePositions), 1, args.phases);
  launch(queue, linear_kernel, {blocks, kThreads, std::size_t{kTilePositions} * stride}, args, stride);
}

__global__ void pool_kernel(const __grid_constant__ PoolArgs args) {
  args.compute(blockIdx.x, blockIdx.y, threadIdx.x);
}

void pool(Queue& queue, const PoolArgs& args) {
  launch(queue, pool_kernel, {dim3(args.output.width, args.output.height), dim3(args.output.channels)}, args);
}

std::size_t packed_matrix_bytes(int rows, int depth) { return row_offset(rows, depth); }

void pack_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < depth; column += 4) {
      memcpy(static_cast<std::int8_t*>(packed) + packed_weight_index(row, column, depth),
             weights + row_offset(row, depth) + column, 4);
    }
  }
}

}  // namespace

void install_linear(KernelTable& table) {
  table.network.packed_matrix_bytes = packed_matrix_bytes;
  table.network.pack_matrix = pack_matrix;
  table.network.linear = linear;
  table.network.pool = pool;
}

}  // namespace nvc::cuda
