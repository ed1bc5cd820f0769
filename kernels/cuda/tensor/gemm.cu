// Dense and 2:4 products on mma.sync and mma.sp, for sm_80 and later. A block of eight warps takes a tile of
// 128 x 128, and cp.async keeps two stages ahead of them.
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/tensor/gemm_tile.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTileColumns = 128;
constexpr int kStages = 3;
constexpr int kBStageBytes = kTileColumns * kStageDepthBytes;
// A warp has four patches, one below the other.
constexpr int kPatches = 4;

NVC_INLINE constexpr int stage_bytes(bool sparse) { return kBStageBytes + a_stage_bytes(sparse); }

// Copies `bytes` and fills the rest of 16 with zeros.
__device__ __forceinline__ void copy_piece(void* shared, const void* global, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
               "r"(bytes)
               : "memory");
}

// 128 lines of an operand, each contiguous along the depth.
struct Lines {
  const std::uint8_t* first;
  std::ptrdiff_t pitch;
  int count;
  int depth_bytes;

  __device__ __forceinline__ void fetch(std::uint8_t* shared, int stage) const {
    const int piece = threadIdx.x % 8;
    const int offset = stage * kStageDepthBytes + 16 * piece;
    const int bytes = clamped(depth_bytes - offset, 0, 16);
#pragma unroll
    for (int i = 0; i < 128 / (kThreads / 8); ++i) {
      const int line = threadIdx.x / 8 + i * (kThreads / 8);
      const bool inside = line < count && bytes > 0;
      copy_piece(shared + swizzled<128>(line, piece), inside ? first + line * pitch + offset : first,
                 inside ? bytes : 0);
    }
  }
};

template <DType Type, bool kSparse>
__device__ __forceinline__ void multiply_stage(const std::uint8_t* stage, unsigned (&sums)[16 * kPatches]) {
  const int lane = threadIdx.x % kWarp;
  const int top = threadIdx.x / kWarp / 4 * 16 * kPatches;
  const int left = threadIdx.x / kWarp % 4 * Patch::kColumns;
  const std::uint8_t* a_tile = stage + kBStageBytes;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    unsigned b[4][4];
#pragma unroll
    for (int j = 0; j < 4; ++j)
      load_matrices(b[j], stage + swizzled<128>(left + 8 * j + lane % 8, 4 * half + lane / 8));
#pragma unroll
    for (int i = 0; i < kPatches; ++i) {
      const int row = top + 16 * i + lane % 16;
      unsigned a[4];
      if constexpr (kSparse) {
        const uint2 metadata = SparseBlock::metadata(a_tile, top / 16 + i);
        load_matrices(a, a_tile + swizzled<64>(row, 2 * half + lane / 16));
#pragma unroll
        for (int j = 0; j < 4; ++j)
          sparse_mma<Type>(sums + 16 * i + 4 * j, a, b[j], half == 0 ? metadata.x : metadata.y);
      } else {
#pragma unroll
        for (int step = 0; step < 2; ++step) {
          load_matrices(a, a_tile + swizzled<128>(row, 4 * half + 2 * step + lane / 16));
#pragma unroll
          for (int j = 0; j < 4; ++j) dense_mma<Type>(sums + 16 * i + 4 * j, a, b[j] + 2 * step);
        }
      }
    }
  }
}

template <bool kSparse>
__global__ void __launch_bounds__(kThreads, 2) gemm_kernel(const __grid_constant__ TileArgs args) {
  extern __shared__ __align__(128) std::uint8_t shared[];
  const int across = ceil_div(args.n, kTileColumns);
  const int down = ceil_div(args.m, kTileRows);
  const int left = blockIdx.x % across * kTileColumns;
  const int top = blockIdx.x / across % down * kTileRows;
  const int batch = blockIdx.x / across / down;
  const int element = bytes_of(args.b.type);
  const int stages = stage_count(args.k, args.b.type);
  const Lines a{args.a.address(batch, top, 0), args.a.row_stride * element, args.m - top, args.k * element};
  const Lines b{args.b.address(batch, 0, left), args.b.column_stride * element, args.n - left,
                args.k * element};

  const auto fetch = [&](int stage) {
    std::uint8_t* to = shared + stage % kStages * stage_bytes(kSparse);
    if (stage < stages) {
      b.fetch(to, stage);
      if constexpr (kSparse) {
        const auto* block = static_cast<const std::uint8_t*>(args.a.data) +
                            row_offset(top / kTileRows * stages + stage, SparseBlock::kBytes);
        for (int at = 16 * threadIdx.x; at < SparseBlock::kBytes; at += 16 * kThreads)
          copy_piece(to + kBStageBytes + at, block + at, 16);
      } else {
        a.fetch(to + kBStageBytes, stage);
      }
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };

  unsigned sums[16 * kPatches] = {};
#pragma unroll 1
  for (int stage = 1 - kStages; stage < stages; ++stage) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
    fetch(stage + kStages - 1);
    if (stage < 0) continue;
    const std::uint8_t* tiles = shared + stage % kStages * stage_bytes(kSparse);
    if (args.b.type == DType::kI8) {
      multiply_stage<DType::kI8, kSparse>(tiles, sums);
    } else if (args.b.type == DType::kF16) {
      multiply_stage<DType::kF16, kSparse>(tiles, sums);
    } else {
      multiply_stage<DType::kBf16, kSparse>(tiles, sums);
    }
  }
  __syncthreads();

  const int warp = threadIdx.x / kWarp;
  const Patch patch(shared + warp * Patch::kBytes);
#pragma unroll 1
  for (int i = 0; i < kPatches; ++i) {
    put_patch<0, kPatches>(patch, sums, i);
    patch.finish(args, batch, top + (warp / 4 * kPatches + i) * 16, left + warp % 4 * Patch::kColumns);
  }
}

void multiply(Queue& queue, const GemmArgs& args) {
  if (args.b.type == DType::kF32) return multiply_floats(queue, args);
  const auto kernel = args.sparse ? gemm_kernel<true> : gemm_kernel<false>;
  const std::size_t shared_bytes = kStages * stage_bytes(args.sparse);
  allow_shared_memory(kernel, shared_bytes);
  const dim3 tiles(args.batches * ceil_div(args.m, kTileRows) * ceil_div(args.n, kTileColumns));
  launch(queue, kernel, {tiles, kThreads, shared_bytes}, TileArgs(args));
}

}  // namespace

void install_gemm(KernelTable& table) {
  table.tensor.gemm = multiply;
  table.tensor.gemm_alignment = 16;
  table.tensor.multiplies_fp8 = false;
  table.tensor.reads_rows_of_b = [](DType type) { return type == DType::kF32; };
}

}  // namespace nvc::ops::cuda
