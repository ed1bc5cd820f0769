// Dense and 2:4 products on wgmma, for sm_90a. Each SM keeps one block for the whole product.
#include "kernels/cuda/tensor/hopper/block.cuh"
#include "kernels/cuda/tensor/hopper/tensor_map.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kThreads = (kConsumerWarps + 4) * kWarp;

template <int kColumns, bool kSparse>
__global__ void __launch_bounds__(kThreads, 1) gemm_kernel(const __grid_constant__ Problem problem) {
  extern __shared__ __align__(1024) std::uint8_t shared[];
  const Block<kColumns, kSparse> block{problem, shared};
  if (threadIdx.x < block.kStages) {
    block.full(threadIdx.x).init(1);
    block.empty(threadIdx.x).init(kConsumerWarps * problem.cluster);
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  }
  if (threadIdx.x == kConsumerWarps * kWarp) {
    if constexpr (!kSparse) prefetch_map(problem.a_map);
    prefetch_map(problem.b_map);
  }
  problem.cluster > 1 ? sync_cluster() : __syncthreads();
  await_earlier_kernels();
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

Tiling choose_tiling(const GemmArgs& args) {
  const auto down = [&](int columns) { return ceil_div(args.m, tile_rows(columns, args.sparse)); };
  const auto waves = [&](int columns) {
    return ceil_div(args.batches * down(columns) * ceil_div(args.n, columns), multiprocessor_count());
  };
  // A narrow dense tile does half the work in about 0.6 of the time. A tall sparse one does all of it in
  // 0.95.
  const int columns = (args.sparse ? 19 : 12) * waves(128) < 20 * waves(256) ? 128 : 256;
  const int cluster = down(columns) >= 2 && stage_count(args.k, args.b.type) >= 8 ? 2 : 1;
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
      suits_strips(args),
      rows_of_b,
      cluster,
      stage_count(args.k, args.b.type),
      ceil_div(args.n, columns),
      ceil_div(args.m, tile_rows(columns, args.sparse) * cluster)};
  const auto narrow = args.sparse ? gemm_kernel<128, true> : gemm_kernel<128, false>;
  const auto wide = args.sparse ? gemm_kernel<256, true> : gemm_kernel<256, false>;
  const auto kernel = columns == 128 ? narrow : wide;
  allow_shared_memory(kernel, kSharedBytes);

  cudaLaunchAttribute attributes[] = {{.id = cudaLaunchAttributeClusterDimension}, early_start()};
  attributes[0].val.clusterDim = {static_cast<unsigned>(cluster), 1, 1};
  cudaLaunchConfig_t config{dim3(cluster), kThreads, kSharedBytes, stream_of(queue), attributes, 1};
  int resident = 0;
  check(cudaOccupancyMaxActiveClusters(&resident, kernel, &config), "sizing a product");
  config.gridDim.x = cluster * minimum(resident, args.batches * problem.across * problem.down);
  config.numAttrs = 2;
  check(cudaLaunchKernelEx(&config, kernel, problem), "launching a product");
}

}  // namespace

void install_hopper_gemm(KernelTable& table) {
  table.tensor.multiplies_fp8 = true;
  table.tensor.reads_rows_of_b = [](DType type) { return bytes_of(type) > 1; };
  table.tensor.gemm = multiply;
}

}  // namespace nvc::ops::cuda
