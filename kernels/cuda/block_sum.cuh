#pragma once

#include "kernels/cuda/launch.cuh"

namespace nvc::cuda {

// Every thread of the block must call this, and gets the total.
template <int kThreads>
__device__ int sum_in_block(int value) {
  value = __reduce_add_sync(kAllLanes, value);
  if constexpr (kThreads == kWarp) {
    return value;
  } else {
    __shared__ int warp_sums[kThreads / kWarp];
    __syncthreads();  // the last sums have been read
    if (threadIdx.x % kWarp == 0) warp_sums[threadIdx.x / kWarp] = value;
    __syncthreads();
    int total = 0;
    for (const int warp_sum : warp_sums) total += warp_sum;
    return total;
  }
}

}  // namespace nvc::cuda
