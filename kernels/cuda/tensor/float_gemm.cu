// The fp32 product, with one FMA for each step of the depth in turn, as on the CPU.
#include "kernels/cuda/tensor/runs.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kTile = 64;
constexpr int kDepth = 16;
constexpr int kThreads = kTile * kTile / 16;

using Panel = float[kDepth][kTile + 4];

// Lines are rows of A or columns of B. Neighbouring threads follow whichever direction is contiguous.
__device__ __forceinline__ void fetch(Panel& panel, const void* first, std::ptrdiff_t line_stride,
                                      std::ptrdiff_t depth_stride, int lines, int depth) {
#pragma unroll
  for (int at = threadIdx.x; at < kDepth * kTile; at += kThreads) {
    const int line = depth_stride == 1 ? at / kDepth : at % kTile;
    const int k = depth_stride == 1 ? at % kDepth : at / kTile;
    panel[k][line] = line < lines && k < depth
                         ? static_cast<const float*>(first)[line * line_stride + k * depth_stride]
                         : 0;
  }
}

__global__ void __launch_bounds__(kThreads) float_gemm_kernel(const __grid_constant__ GemmArgs args) {
  __shared__ __align__(16) Panel a;
  __shared__ __align__(16) Panel b;
  __shared__ float results[kTile][kTile + 1];
  const int across = ceil_div(args.n, kTile);
  const int down = ceil_div(args.m, kTile);
  const int left = blockIdx.x % across * kTile;
  const int top = blockIdx.x / across % down * kTile;
  const int batch = blockIdx.x / across / down;
  const int row = threadIdx.x / (kTile / 4) * 4;
  const int column = threadIdx.x % (kTile / 4) * 4;

  float sums[16] = {};
  for (int first = 0; first < args.k; first += kDepth) {
    fetch(a, args.a.address(batch, top, first), args.a.row_stride, 1, args.m - top, args.k - first);
    fetch(b, args.b.address(batch, first, left), args.b.column_stride, args.b.row_stride, args.n - left,
          args.k - first);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i] = __fmaf_rn(a[k][row + i / 4], b[k][column + i % 4], sums[i]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) results[row + i / 4][column + i % 4] = sums[i];
  __syncthreads();
#pragma unroll 1
  for (int at = threadIdx.x; at < kTile * kTile; at += kThreads) {
    if (top + at / kTile < args.m && left + at % kTile < args.n)
      args.epilogue.finish(batch, top + at / kTile, left + at % kTile, results[at / kTile][at % kTile]);
  }
}

}  // namespace

void multiply_floats(Queue& queue, const GemmArgs& args) {
  launch(queue, float_gemm_kernel,
         {dim3(args.batches * ceil_div(args.m, kTile) * ceil_div(args.n, kTile)), kThreads}, args);
}

}  // namespace nvc::ops::cuda
