// Hadamard rotations: a block to each segment, which stays in shared memory if it fits.
#include "kernels/cuda/tensor/install.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kMaxThreads = 1024;

// kStages stages of butterflies, from the one that pairs values `span` apart, in registers.
template <int kStages>
__device__ __forceinline__ void butterflies(float* values, int size, int span) {
  constexpr int kCount = 1 << kStages;
  for (int group = threadIdx.x; group < size / kCount; group += blockDim.x) {
    float* first = values + (group & -span) * kCount + (group & (span - 1));
    float own[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) own[i] = first[i * span];
#pragma unroll
    for (int bit = 1; bit < kCount; bit *= 2) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if ((i & bit) != 0) continue;
        const float low = own[i];
        own[i] = low + own[i + bit];
        own[i + bit] = low - own[i + bit];
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) first[i * span] = own[i];
  }
  __syncthreads();
}

template <bool kShared>
__global__ void __launch_bounds__(kMaxThreads) hadamard_kernel(const __grid_constant__ HadamardArgs args) {
  extern __shared__ float shared[];
  constexpr int kAhead = 8;
  float* values = kShared ? shared : args.scratch + row_offset(blockIdx.x, args.size);
  const int block = args.block();
  // The stages within a warp go by shuffles, on the way in.
  for (int first = 0; first < args.size; first += kAhead * blockDim.x) {
    float own[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i)
      own[i] = args.read(blockIdx.x, minimum<int>(first + i * blockDim.x + threadIdx.x, args.size - 1));
    for (int span = 1; span < minimum(block, kWarp); span *= 2) {
#pragma unroll
      for (float& value : own)
        value = __shfl_xor_sync(kAllLanes, value, span) + ((threadIdx.x & span) != 0 ? -value : value);
    }
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (const int at = first + i * blockDim.x + threadIdx.x; at < args.size) values[at] = own[i];
    }
  }
  __syncthreads();
  int span = kWarp;
  for (; 16 * span <= block; span *= 16) butterflies<4>(values, args.size, span);
  for (; span < block; span *= 2) butterflies<1>(values, args.size, span);
#pragma unroll 4
  for (int at = threadIdx.x; at < args.size; at += blockDim.x) args.write(blockIdx.x, at, values);
}

void hadamard(Queue& queue, const HadamardArgs& args) {
  const std::size_t bytes = args.size * sizeof(float);
  const LaunchShape shape{dim3(args.segments),
                          dim3(minimum(kMaxThreads, round_up(ceil_div(args.size, 8), kWarp)))};
  if (bytes > static_cast<std::size_t>(shared_memory_limit()))
    return launch(queue, hadamard_kernel<false>, shape, args);
  allow_shared_memory(hadamard_kernel<true>, shared_memory_limit());
  launch(queue, hadamard_kernel<true>, {shape.blocks, shape.threads, bytes}, args);
}

}  // namespace

void install_hadamard(KernelTable& table) { table.tensor.hadamard = hadamard; }

}  // namespace nvc::ops::cuda
