// Products of trellis-coded matrices, which decode as they go.
#include <array>

#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/tensor/runs.cuh"

namespace nvc::ops::cuda {
namespace {

// Inputs that share one decoding of the matrix: the columns of an mma.
constexpr int kBatchGroup = 8;

// Any layout and mode: a warp to each row.
__global__ void __launch_bounds__(kWarp)
    general_product_kernel(const __grid_constant__ TrellisProductArgs args) {
  const TrellisLayout& layout = args.matrix.layout;
  const int first = blockIdx.y * kBatchGroup;
  float sums[kBatchGroup] = {};
  for (int column = threadIdx.x; column < layout.columns; column += kWarp) {
    const float weight = args.matrix.weight(blockIdx.x, column);
#pragma unroll
    for (int i = 0; i < kBatchGroup; ++i) {
      if (first + i < args.batch)
        sums[i] = __fmaf_rn(weight,
                            load_element(args.x, args.x_type, row_offset(first + i, layout.columns) + column),
                            sums[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < kBatchGroup; ++i) {
    for (int distance = 1; distance < kWarp; distance *= 2)
      sums[i] += __shfl_xor_sync(kAllLanes, sums[i], distance);
    if (threadIdx.x == 0 && first + i < args.batch)
      args.out[row_offset(first + i, layout.rows) + blockIdx.x] = sums[i];
  }
}

// The tensor-core kernel, for 16 x 16 tiles of 16-bit states that hash to pairs of weights.
//
// A block takes kBandTiles tiles of rows, and its warps share out the columns, four tiles at a time. Lane 4 g
// + t decodes rows 2 g and 2 g + 1 of tile t, which the mma takes for its rows g and g + 8.
constexpr int kWarps = 32;
constexpr int kBandTiles = 4;
// The top bits of the hash pick a pair, sign included. Each lane has its own copy, in its own bank.
constexpr int kHashBits = 10;
constexpr int kPairTableBytes = (kWarp * 4) << kHashBits;
static_assert(kWarps * kBandTiles * kWarp * 4 * sizeof(float) <= kPairTableBytes, "the sums reuse the table");

template <int kBits>
struct LaneStrings {
  unsigned words[kBandTiles][kBits];

  __device__ __forceinline__ void load(const TrellisMatrix& matrix, int first_tile) {
    const int across = matrix.layout.columns / 16;
    const int tile = minimum<int>(first_tile + threadIdx.x % 4, across - 1);
#pragma unroll
    for (int band = 0; band < kBandTiles; ++band) {
      const int down = minimum<int>(blockIdx.x * kBandTiles + band, matrix.layout.rows / 16 - 1);
      const unsigned* from = reinterpret_cast<const unsigned*>(matrix.strings) +
                             row_offset((down * across + tile) * 8 + threadIdx.x % kWarp / 4, kBits);
      if constexpr (kBits == 3) {
#pragma unroll
        for (int i = 0; i < kBits; ++i) words[band][i] = from[i];
      } else {
        load_words<kBits>(words[band], from);
      }
    }
  }
};

__device__ __forceinline__ void fill_pair_table(const TrellisMatrix& matrix, uint4* table) {
  const TrellisCode& code = matrix.layout.code;
#pragma unroll
  for (int i = 0; i < kPairTableBytes / 16 / (kWarps * kWarp); ++i) {
    const int at = i * kWarps * kWarp + threadIdx.x;
    const unsigned hash = at / (kWarp / 4) << (16 - kHashBits);
    const unsigned sign = code.mode == DecodeMode::kQuantLutSym ? hash & 0x8000 : 0;
    const unsigned pair =
        __ldg(reinterpret_cast<const unsigned*>(matrix.table) + code.entry_of_hash(hash)) ^ sign;
    table[at] = make_uint4(pair, pair, pair, pair);
  }
}

template <int kBits>
__device__ __forceinline__ void multiply_tiles(const unsigned (&words)[kBits], const unsigned (&x)[8],
                                               unsigned lane_table, unsigned (&sums)[4]) {
  unsigned string[kBits + 1];
#pragma unroll
  for (int i = 0; i < kBits; ++i) string[i] = __byte_perm(words[i], 0, 0x1032);
  // The last states run on into the next two rows, or around to the first.
  string[kBits] = __shfl_sync(kAllLanes, string[0], threadIdx.x + 4);
  const auto pair = [&](int step) {
    const int at = 2 * kBits * step;
    // The hash's low 16 bits do not depend on what lies above the state.
    const unsigned state = at % 32 <= 16
                               ? string[at / 32] >> (16 - at % 32)
                               : __funnelshift_r(string[at / 32 + 1], string[at / 32], 48 - at % 32);
    const unsigned key = (state * state + state) & (0x10000 - (0x10000 >> kHashBits));
    unsigned weights;
    asm volatile("{ .reg .b32 at; mad.lo.u32 at, %1, 2, %2; ld.shared.b32 %0, [at]; }"
                 : "=r"(weights)
                 : "r"(key), "r"(lane_table));
    return weights;
  };
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const unsigned a[4] = {pair(2 * i), pair(8 + 2 * i), pair(2 * i + 1), pair(9 + 2 * i)};
    dense_mma<DType::kF16>(sums, a, x + 2 * i);
  }
}

template <int kBits>
__global__ void __launch_bounds__(kWarps* kWarp, 1)
    pair_product_kernel(const __grid_constant__ TrellisProductArgs args) {
  extern __shared__ uint4 shared[];
  const TrellisLayout& layout = args.matrix.layout;
  const int lane = threadIdx.x % kWarp;
  const int across = layout.columns / 16;
  const int input = blockIdx.y * kBatchGroup + lane / 4;
  LaneStrings<kBits> next;
  next.load(args.matrix, threadIdx.x / kWarp * 4);
  fill_pair_table(args.matrix, shared);
  __syncthreads();

  unsigned sums[kBandTiles][4] = {};
#pragma unroll 1
  for (int tile = threadIdx.x / kWarp * 4; tile < across; tile += 4 * kWarps) {
    unsigned x[8] = {};
    if (input < args.batch && tile + lane % 4 < across)
      load_words<8>(x, static_cast<const std::uint16_t*>(args.x) + row_offset(input, layout.columns) +
                           16 * (tile + lane % 4));
    const LaneStrings<kBits> strings = next;
    if (tile + 4 * kWarps < across) next.load(args.matrix, tile + 4 * kWarps);
#pragma unroll
    for (int band = 0; band < kBandTiles; ++band)
      multiply_tiles(strings.words[band], x, shared_address(shared) + 4 * lane, sums[band]);
  }
  __syncthreads();

  // As [warp][input][row].
  constexpr int kRows = 16 * kBandTiles;
  auto* partial = reinterpret_cast<float*>(shared);
  const int inputs = minimum<int>(kBatchGroup, args.batch - blockIdx.y * kBatchGroup);
#pragma unroll
  for (int i = 0; i < 2 * kBandTiles; ++i) {
    const int own = lane % 4 * 2 + i % 2;
    const unsigned rows[2] = {sums[i / 2][i % 2], sums[i / 2][2 + i % 2]};
    if (own < inputs)
      store_words<2>(partial + (threadIdx.x / kWarp * kBatchGroup + own) * kRows + i / 2 * 16 + lane / 4 * 2,
                     rows);
  }
  __syncthreads();
  const int row = blockIdx.x * kRows + threadIdx.x % kRows;
  if (threadIdx.x >= inputs * kRows || row >= layout.rows) return;
  float total = 0;
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) total += partial[warp * kBatchGroup * kRows + threadIdx.x];
  args.out[row_offset(blockIdx.y * kBatchGroup + threadIdx.x / kRows, layout.rows) + row] = total;
}

bool suits_pair_kernel(const TrellisProductArgs& args) {
  const TrellisLayout& layout = args.matrix.layout;
  const TrellisCode& code = layout.code;
  const auto aligned = [](const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
  };
  return code.mode >= DecodeMode::kQuantLut &&
         code.table_bits + (code.mode == DecodeMode::kQuantLutSym) <= kHashBits && code.state_bits == 16 &&
         code.vector_size == 2 && code.bits_per_weight >= 2 && layout.tile_rows == 16 &&
         layout.tile_columns == 16 && layout.order == TrellisOrder::kRowMajor && args.x_type == DType::kF16 &&
         aligned(args.x) && aligned(args.matrix.strings) && aligned(args.matrix.table) &&
         shared_memory_limit() >= kPairTableBytes;
}

void multiply(Queue& queue, const TrellisProductArgs& args) {
  const TrellisLayout& layout = args.matrix.layout;
  const int groups = ceil_div(args.batch, kBatchGroup);
  if (!suits_pair_kernel(args))
    return launch(queue, general_product_kernel, {dim3(layout.rows, groups), kWarp}, args);
  const std::array kernels = {pair_product_kernel<2>, pair_product_kernel<3>, pair_product_kernel<4>};
  const auto kernel = kernels.at(layout.code.bits_per_weight - 2);
  allow_shared_memory(kernel, kPairTableBytes);
  launch(queue, kernel,
         {dim3(ceil_div(layout.rows, 16 * kBandTiles), groups), kWarps * kWarp, kPairTableBytes}, args);
}

}  // namespace

void install_trellis_product(KernelTable& table) { table.tensor.trellis_product = multiply; }

}  // namespace nvc::ops::cuda
