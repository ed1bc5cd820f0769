// The int8 linear layer: quantising, products and epilogue in one kernel.
#include <algorithm>
#include <type_traits>

#include "kernels/cuda/install.cuh"
#include "kernels/cuda/int8_product.cuh"
#include "kernels/cuda/linear_tile.cuh"

namespace nvc::cuda {
namespace {

constexpr int kTilePositions = 32;
constexpr int kSlots = kTilePositions / 4;
constexpr int kLanesPerPosition = 4;
constexpr int kRowsPerWarp = kWarp / kLanesPerPosition;
constexpr int kMaxWarps = 8;
constexpr int kPiece = 16;
// The least that a card gives a thread block is 99 KiB.
constexpr int kMaxTileBytes = 96 << 10;

// Each position has a row of shared memory, into which all its inputs are copied at once. Each is then
// quantised in place.
struct TileShape {
  int rows;  // fewer than kTilePositions for the deepest layers
  int stride;
  int outputs;  // of one phase, or of all if they read the same inputs
};

NVC_INLINE int row_bytes(const TensorView& tensor) { return tensor.channels * element_bytes(tensor.element); }

__device__ __forceinline__ float largest_of_position(float value) {
#pragma unroll
  for (int distance = 1; distance < kLanesPerPosition; distance *= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

// `own` is the first of this lane's pieces, of which every fourth is its own.
template <Element kElement>
__device__ __forceinline__ float peak_of_pieces(const uint4* own, int count) {
  unsigned pair_peaks = 0;
  float peak = 0;
#pragma unroll 1
  for (const uint4* end = own + count * kLanesPerPosition; own != end; own += kLanesPerPosition) {
    const uint4 piece = *own;
    if constexpr (kElement == Element::kFloat) {
      peak = fmaxf(peak, peak_of(reinterpret_bits<Quad>(piece)));
    } else {
      for (const unsigned pair : {piece.x, piece.y, piece.z, piece.w})
        asm("{ .reg .b32 size; abs.bf16x2 size, %1; max.bf16x2 %0, %0, size; }"
            : "+r"(pair_peaks)
            : "r"(pair));
    }
  }
  return kElement == Element::kFloat ? peak
                                     : __uint_as_float(maximum(pair_peaks << 16, pair_peaks & 0xFFFF0000));
}

// Returns the scale. The whole warp calls it, for eight positions.
template <Element kElement>
__device__ __forceinline__ float quantise_in_place(const LinearInput& input, std::int8_t* row) {
  using Bytes = std::conditional_t<kElement == Element::kFloat, unsigned, uint2>;
  const uint4* from = reinterpret_cast<const uint4*>(row) + threadIdx.x % kLanesPerPosition;
  Bytes* to = reinterpret_cast<Bytes*>(row) + threadIdx.x % kLanesPerPosition;
  const int count = static_cast<unsigned>(input.tensor.channels) / (kLanesPerPosition * sizeof(Bytes));
  const RowQuantiser quantiser(largest_of_position(peak_of_pieces<kElement>(from, count)));
  const float inverse = quantiser.inverse();
  const unsigned mask = !input.absolute ? ~0U : kElement == Element::kFloat ? 0x7FFFFFFF : 0x7FFF7FFF;
#pragma unroll 1
  for (int i = 0; i < count; ++i, from += kLanesPerPosition, to += kLanesPerPosition) {
    uint4 piece = *from;
    piece = {piece.x & mask, piece.y & mask, piece.z & mask, piece.w & mask};
    __syncwarp();
    if constexpr (kElement == Element::kFloat) {
      *to = quantise_four(reinterpret_bits<Quad>(piece), inverse);
    } else {
      *to = {quantise_four(unpack_bf16(make_uint2(piece.x, piece.y)), inverse),
             quantise_four(unpack_bf16(make_uint2(piece.z, piece.w)), inverse)};
    }
  }
  return quantiser.scale();
}

// Weights are loaded a chunk ahead of their use, from one input's matrix on into the next.
constexpr int kChunkSteps = 4;

struct Chunk {
  const uint4* weights = nullptr;
  int steps = 0;

  __device__ __forceinline__ Chunk(const LinearArgs& args, int input, int first_row, int first_step) {
    if (input == args.input_count) return;
    const int depth = args.inputs[input].tensor.channels;
    weights = strip_at(args.inputs[input].matrix, first_row, depth) + fragment_index(first_step, 0) +
              threadIdx.x % kWarp;
    steps = depth / kStepDepth - first_step;
  }

  __device__ __forceinline__ void load(int step, uint4 (&halves)[2]) const {
    if (step >= steps) return;
    halves[0] = __ldg(weights + fragment_index(step, 0));
    halves[1] = __ldg(weights + fragment_index(step, 1));
  }
};

__device__ __forceinline__ void multiply_step(HalfSums<kSlots> (&sums)[2], const uint4 (&weights)[2],
                                              const std::int8_t* values, int to_second_sixteen) {
#pragma unroll
  for (int sixteen = 0; sixteen < 2; ++sixteen) {
    const PositionFragments positions(values + sixteen * to_second_sixteen);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      mma_int8(sums[i / 2].values + 8 * sixteen + i % 2 * 4, weights[i / 2], positions.eights[i % 2]);
  }
}

// A thread block takes 32 positions, and each warp one strip of outputs.
__global__ void __launch_bounds__(kMaxWarps* kWarp, 2)
    linear_kernel(const __grid_constant__ LinearArgs args, TileShape shape) {
  extern __shared__ __align__(16) std::int8_t tile[];
  __shared__ __align__(8) float scales[kMaxLinearInputs][kTilePositions];
  const int lane = threadIdx.x % kWarp;
  // Four warps share the rows of an input. If there are eight, they take the inputs in turns.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  const int row = warp % 4 * kRowsPerWarp + lane / kLanesPerPosition;
  const auto loads = [&](int input) {
    return warp % 4 * kRowsPerWarp < shape.rows &&
           warp / 4 == (blockDim.x == kMaxWarps * kWarp ? input % 2 : 0);
  };
  const int own_strip = (blockIdx.y * blockDim.x / kWarp + warp) * kStripRows;
  const int first_row = blockIdx.z * args.output.channels + minimum(own_strip, shape.outputs - kStripRows);
  const int phase = static_cast<unsigned>(first_row) / args.output.channels;
  const int channel = first_row - phase * args.output.channels + own_channel_in_strip();

  uint4 weights[kChunkSteps][2] = {};
#pragma unroll
  for (int step = 0; step < kChunkSteps; ++step) Chunk(args, 0, first_row, 0).load(step, weights[step]);
  Position own = phase_position(args, phase, blockIdx.x * shape.rows + lane);
  if (lane >= shape.rows) own.index = -1;
  const int x = __shfl_sync(kAllLanes, own.x, row);
  const int y = __shfl_sync(kAllLanes, own.y, row);
  await_earlier_kernels();

#pragma unroll 1
  for (int i = 0, column = 0; i < args.input_count; column += row_bytes(args.inputs[i++].tensor)) {
    if (!loads(i)) continue;
    const TensorView& tensor = args.inputs[i].tensor;
    const std::ptrdiff_t at = args.inputs[i].index_for(x, y);
    const int first = lane % kLanesPerPosition * kPiece;
    const std::byte* from = static_cast<const std::byte*>(tensor.data) +
                            maximum<std::ptrdiff_t>(at, 0) * element_bytes(tensor.element) + first;
    std::int8_t* to = tile + row * shape.stride + column + first;
#pragma unroll 1
    for (int byte = 0; byte < row_bytes(tensor); byte += kLanesPerPosition * kPiece)
      fetch_piece(to + byte, from + byte, at >= 0);
  }
  int positions[kSlots];
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot)
    positions[slot] = __shfl_sync(kAllLanes, own.index, own_position(slot));
  Quad totals[kSlots];
  start_totals(args, positions, phase, channel, totals);
  await_pieces();

#pragma unroll 1
  for (int i = 0, column = 0; i < args.input_count; column += row_bytes(args.inputs[i++].tensor)) {
    if (!loads(i)) continue;
    const LinearInput& input = args.inputs[i];
    std::int8_t* values = tile + row * shape.stride + column;
    scales[i][row] = input.tensor.element == Element::kFloat
                         ? quantise_in_place<Element::kFloat>(input, values)
                         : quantise_in_place<Element::kBf16>(input, values);
  }
  __syncthreads();
  if (own_strip >= shape.outputs) return;

  const std::int8_t* values = tile + PositionFragments::position() * shape.stride + PositionFragments::byte();
  for (int i = 0; i < args.input_count; values += row_bytes(args.inputs[i++].tensor)) {
    const int steps = args.inputs[i].tensor.channels / kStepDepth;
    const Quad weight_scales = load_quad(args.inputs[i].matrix.scales + first_row + own_channel_in_strip());
    HalfSums<kSlots> sums[2] = {};
    for (int first = 0; first < steps; first += kChunkSteps) {
      const bool ends = first + kChunkSteps >= steps;
      const Chunk next(args, ends ? i + 1 : i, first_row, ends ? 0 : first + kChunkSteps);
#pragma unroll
      for (int step = 0; step < kChunkSteps; ++step) {
        if (first + step < steps)
          multiply_step(sums, weights[step], values + (first + step) * kStepDepth,
                        (shape.rows - 16) * shape.stride);
        next.load(step, weights[step]);
      }
    }
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      const float scale = scales[i][own_position(slot)];
#pragma unroll
      for (int c = 0; c < 4; ++c)
        totals[slot][c] = add_product(totals[slot][c], sums[c / 2].at(slot, c % 2), scale, weight_scales[c]);
    }
  }
  write_totals(args, positions, channel, totals);
}

__global__ void pool_kernel(const __grid_constant__ PoolArgs args) {
  args.compute(blockIdx.x, blockIdx.y, threadIdx.x);
}

void pool(Queue& queue, const PoolArgs& args) {
  launch(queue, pool_kernel, {dim3(args.output.width, args.output.height), dim3(args.output.channels)}, args);
}

}  // namespace

void run_linear(Queue& queue, const LinearArgs& args) {
  static_assert(kTilePositions / 2 * (kMaxLinearDepth * sizeof(float) + kPiece) <= kMaxTileBytes);
  int stride = kPiece;  // against bank conflicts
  for (int i = 0; i < args.input_count; ++i) stride += row_bytes(args.inputs[i].tensor);
  const bool phases_share_inputs =
      std::all_of(args.inputs, args.inputs + args.input_count,
                  [](const LinearInput& input) { return input.sampling == Sampling::kParent; });
  const int phases_apart = phases_share_inputs ? 1 : args.phases;
  const TileShape shape{kTilePositions * stride <= kMaxTileBytes ? kTilePositions : kTilePositions / 2,
                        stride, args.output.channels * args.phases / phases_apart};
  const int strips = shape.outputs / kStripRows;
  const int shares = ceil_div(strips, kMaxWarps);
  const dim3 blocks(ceil_div(positions_per_phase(args), shape.rows), shares, phases_apart);
  const dim3 threads(maximum(ceil_div(strips, shares), 4) * kWarp);
  launch_early<linear_kernel, kMaxTileBytes>(
      queue, {blocks, threads, static_cast<std::size_t>(shape.rows) * stride}, args, shape);
}

void install_linear(KernelTable& table) {
  table.network.linear = run_linear;
  table.network.pool = pool;
}

}  // namespace nvc::cuda
