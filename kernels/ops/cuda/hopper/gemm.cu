// Dense and 2:4 products on wgmma, for sm_90a. Each SM keeps one block, which walks over tiles. One thread
// feeds a ring of stages through the copy engine, and two warpgroups multiply 64 rows each. The blocks of a
// cluster take tiles one below the other, and share their loads of B.
#include <cudaTypedefs.h>

#include "kernels/error.h"
#include "kernels/ops/cuda/gemm_tile.cuh"
#include "kernels/ops/cuda/hopper/pipeline.cuh"
#include "kernels/ops/cuda/hopper/wgmma.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kConsumerWarps = 8;
constexpr int kThreads = (kConsumerWarps + 4) * kWarp;
constexpr int kSharedBytes = 227 << 10;
// B comes in boxes of 64 lines.
constexpr int kBoxLines = 64;
constexpr int kBoxBytes = kBoxLines * kStageDepthBytes;
// Tiles go in bands this many columns wide, so that those in flight share their operands in L2.
constexpr int kBandColumns = 2048;

struct Problem {
  CUtensorMap a_map;
  CUtensorMap b_map;
  TileArgs args;
  bool rows_of_b;
  int cluster;
  int stages;
  int across;  // tiles
  int down;    // clusters
};

struct Tile {
  int batch;
  int top;
  int left;
};

template <int kColumns, bool kSparse>
struct Block {
  static constexpr int kBBytes = kColumns * kStageDepthBytes;
  static constexpr int kStageBytes = kBBytes + a_stage_bytes(kSparse);
  static constexpr int kStages = (kSharedBytes - kConsumerWarps * Patch::kBytes - 256) / kStageBytes;
  static constexpr int kPatchesAt = kStages * kStageBytes;
  static constexpr int kBarriersAt = kPatchesAt + kConsumerWarps * Patch::kBytes;
  using Cursor = RingCursor<kStages>;
  using Sums = unsigned[kColumns / 2];

  const Problem& problem;
  std::uint8_t* shared;

  __device__ unsigned stage(int slot) const { return shared_address(shared) + slot * kStageBytes; }
  __device__ Barrier full(int slot) const { return {shared_address(shared) + kBarriersAt + 16 * slot}; }
  __device__ Barrier empty(int slot) const { return {full(slot).address + 8}; }

  template <class Body>
  __device__ __forceinline__ void for_each_tile(const Body& body) const {
    constexpr int kBand = kBandColumns / kColumns;
    const int per_batch = problem.across * problem.down;
#pragma unroll 1
    for (int index = blockIdx.x / problem.cluster; index < problem.args.batches * per_batch;
         index += gridDim.x / problem.cluster) {
      const int band = index % per_batch / (kBand * problem.down);
      const int in_band = index % per_batch - band * kBand * problem.down;
      const int width = minimum(kBand, problem.across - band * kBand);
      const int row = in_band / width * problem.cluster + blockIdx.x % problem.cluster;
      body(Tile{index / per_batch, row * kTileRows, (band * kBand + in_band % width) * kColumns});
    }
  }

  __device__ __forceinline__ void fetch(const Tile& tile, int step, int slot) const {
    const TileArgs& args = problem.args;
    full(slot).expect(kStageBytes);
    if constexpr (kSparse) {
      // A cluster may reach past the last row. Its sums there are dropped.
      const int row = minimum(tile.top, args.m - 1) / kTileRows;
      copy_bytes(stage(slot) + kBBytes,
                 static_cast<const std::uint8_t*>(args.a.data) +
                     row_offset(row * problem.stages + step, SparseBlock::kBytes),
                 SparseBlock::kBytes, full(slot));
    } else {
      copy_box(stage(slot) + kBBytes, problem.a_map,
               {step * kStageDepthBytes, tile.top, args.a.batch_stride == 0 ? 0 : tile.batch}, full(slot), 1);
    }
    const int batch = args.b.batch_stride == 0 ? 0 : tile.batch;
#pragma unroll 1
    for (int box = blockIdx.x & (problem.cluster - 1); box < kColumns / kBoxLines; box += problem.cluster) {
      const int left = tile.left + box * kBoxLines;
      const int3 corner = problem.rows_of_b ? int3{2 * left, step * kBoxLines, batch}
                                            : int3{step * kStageDepthBytes, left, batch};
      copy_box(stage(slot) + box * kBoxBytes, problem.b_map, corner, full(slot), problem.cluster);
    }
  }

  __device__ __forceinline__ void produce() const {
    Cursor cursor;
    for_each_tile([&](const Tile& tile) {
#pragma unroll 1
      for (int step = 0; step < problem.stages; ++step, cursor.advance()) {
        empty(cursor.slot).wait(cursor.parity ^ 1);
        fetch(tile, step, cursor.slot);
      }
    });
  }

  template <DType Type, bool kRowsOfB = false>
  __device__ __forceinline__ void multiply(Sums& sums, Cursor& cursor, int warp) const {
    constexpr int kSteps = kSparse ? 2 : 4;
    constexpr int kALineBytes = kSparse ? SparseBlock::kRowBytes : kStageDepthBytes;
    constexpr int kBStepBytes = (kRowsOfB ? kBoxBytes : kStageDepthBytes) / kSteps;
#pragma unroll 1
    for (int step = 0; step < problem.stages; ++step, cursor.advance()) {
      const std::uint64_t a =
          describe_tile<kALineBytes>(stage(cursor.slot) + kBBytes + warp / 4 * 64 * kALineBytes);
      const std::uint64_t b = describe_tile<128>(stage(cursor.slot), kRowsOfB ? kBoxBytes : 16);
      full(cursor.slot).wait(cursor.parity);
      uint2 metadata{};
      if constexpr (kSparse)
        metadata = SparseBlock::metadata(shared + cursor.slot * kStageBytes + kBBytes, warp);
      pin_sums(sums);
      begin_products();
#pragma unroll
      for (int i = 0; i < kSteps; ++i) {
        wgmma<Type, kRowsOfB, kSparse>(sums, a + i * 32 / 16, b + i * kBStepBytes / 16,
                                       i == 0 ? metadata.x : metadata.y, i == 0 ? step : 1);
      }
      // The other warpgroup keeps the tensor cores busy meanwhile.
      await_products();
      pin_sums(sums);
      if (threadIdx.x % kWarp < problem.cluster) empty(cursor.slot).arrive_in(threadIdx.x % kWarp);
    }
  }

  __device__ __forceinline__ void consume(int warp) const {
    const TileArgs& args = problem.args;
    const Patch patch(shared + kPatchesAt + warp * Patch::kBytes);
    Cursor cursor;
    Sums sums = {};
    for_each_tile([&](const Tile& tile) {
      if (args.b.type == DType::kI8) {
        multiply<DType::kI8>(sums, cursor, warp);
      } else if (args.b.type == DType::kF8) {
        multiply<DType::kF8>(sums, cursor, warp);
      } else if (args.b.type == DType::kF16) {
        problem.rows_of_b ? multiply<DType::kF16, true>(sums, cursor, warp)
                          : multiply<DType::kF16>(sums, cursor, warp);
      } else {
        problem.rows_of_b ? multiply<DType::kBf16, true>(sums, cursor, warp)
                          : multiply<DType::kBf16>(sums, cursor, warp);
      }
      const int patches = ceil_div(minimum(kColumns, args.n - tile.left), Patch::kColumns);
#pragma unroll 1
      for (int i = 0; i < patches; ++i) {
        put_patch<0, kColumns / Patch::kColumns>(patch, sums, i);
        patch.finish(args, tile.batch, tile.top + 16 * warp, tile.left + i * Patch::kColumns);
      }
    });
  }
};

template <int kColumns, bool kSparse>
__global__ void __launch_bounds__(kThreads, 1) gemm_kernel(const __grid_constant__ Problem problem) {
  extern __shared__ __align__(1024) std::uint8_t shared[];
  const Block<kColumns, kSparse> block{problem, shared};
  if (threadIdx.x < block.kStages) {
    block.full(threadIdx.x).init(1);
    block.empty(threadIdx.x).init(kConsumerWarps * problem.cluster);
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  }
  sync_cluster();
  // The shuffle tells the compiler that the whole warp agrees.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (warp >= kConsumerWarps) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == kConsumerWarps * kWarp) block.produce();
    __syncwarp();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    block.consume(warp);
  }
  // No block may leave while another can still arrive at its barriers.
  if (problem.cluster > 1) sync_cluster();
}

// Found at run time, so that the library loads without a driver.
PFN_cuTensorMapEncodeTiled_v12000 find_map_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault),
        "finding its copy engine");
#else
  check(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault),
        "finding its copy engine");
#endif
  if (function == nullptr) throw Error(ErrorKind::kFailed, "the NVIDIA driver is too old for tensor maps");
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

// Each matrix as `lines` contiguous lines of `length` elements, counted in bytes. Boxes read zeros outside.
CUtensorMap map_lines(const Matrices& matrices, int batches, int lines, int length, std::ptrdiff_t pitch,
                      unsigned box_lines) {
  static const auto encode = find_map_encoder();
  const cuuint64_t element = bytes_of(matrices.type);
  const bool batched = matrices.batch_stride != 0;
  const cuuint64_t extents[] = {length * element, static_cast<cuuint64_t>(lines),
                                static_cast<cuuint64_t>(batched ? batches : 1)};
  const cuuint64_t strides[] = {pitch * element, (batched ? matrices.batch_stride : pitch * lines) * element};
  const cuuint32_t box[] = {kStageDepthBytes, box_lines, 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUtensorMap map;
  const CUresult status = encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 3, matrices.data, extents, strides, box,
                                 steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS)
    throw Error(ErrorKind::kFailed, "the GPU refused a tensor map: error " + std::to_string(status));
  return map;
}

Tiling choose_tiling(const GemmArgs& args) {
  const int down = ceil_div(args.m, kTileRows);
  const auto waves = [&](int columns) {
    return ceil_div(args.batches * down * ceil_div(args.n, columns), multiprocessor_count());
  };
  // A narrow tile does half the work in about 0.6 of the time.
  const int columns = 3 * waves(128) < 5 * waves(256) ? 128 : 256;
  const int cluster = down >= 2 && stage_count(args.k, args.b.type) >= 8 ? 2 : 1;
  return {args.tiling.columns == 0 ? columns : args.tiling.columns,
          args.tiling.cluster == 0 ? cluster : args.tiling.cluster};
}

void multiply(Queue& queue, const GemmArgs& args) {
  if (args.b.type == DType::kF32) return multiply_floats(queue, args);
  const auto [columns, cluster] = choose_tiling(args);
  const bool rows_of_b = args.b.row_stride != 1;
  const Problem problem{
      args.sparse ? CUtensorMap{}
                  : map_lines(args.a, args.batches, args.m, args.k, args.a.row_stride, kTileRows),
      rows_of_b ? map_lines(args.b, args.batches, args.k, args.n, args.b.row_stride, kBoxLines)
                : map_lines(args.b, args.batches, args.n, args.k, args.b.column_stride, kBoxLines),
      TileArgs(args),
      rows_of_b,
      cluster,
      stage_count(args.k, args.b.type),
      ceil_div(args.n, columns),
      ceil_div(args.m, kTileRows * cluster)};
  const auto narrow = args.sparse ? gemm_kernel<128, true> : gemm_kernel<128, false>;
  const auto wide = args.sparse ? gemm_kernel<256, true> : gemm_kernel<256, false>;
  const auto kernel = columns == 128 ? narrow : wide;
  allow_shared_memory(kernel, kSharedBytes);

  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {static_cast<unsigned>(cluster), 1, 1};
  cudaLaunchConfig_t config{dim3(cluster), kThreads, kSharedBytes, stream_of(queue), &attribute, 1};
  int resident = 0;
  check(cudaOccupancyMaxActiveClusters(&resident, kernel, &config), "sizing a product");
  config.gridDim.x = cluster * minimum(resident, args.batches * problem.across * problem.down);
  check(cudaLaunchKernelEx(&config, kernel, problem), "launching a product");
}

}  // namespace

void install_hopper_gemm(OpTable& table) {
  table.gemm.multiplies_fp8 = true;
  table.gemm.reads_rows_of_b = [](DType type) { return bytes_of(type) > 1; };
  table.gemm.multiply = multiply;
}

}  // namespace nvc::ops::cuda
