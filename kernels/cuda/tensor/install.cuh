// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/tensor/plain.h"

namespace nvc::ops::cuda {

using namespace nvc::cuda;

void install_map(KernelTable& table);
void install_select(KernelTable& table);
void install_gemm(KernelTable& table);
void install_hopper_gemm(KernelTable& table);
void install_sparse(KernelTable& table);
void install_trellis_product(KernelTable& table);
void install_hadamard(KernelTable& table);

// Tensor cores have no fp32 product, so both generations use this.
void multiply_floats(Queue& queue, const GemmArgs& args);

int multiprocessor_count();
// The most shared memory that a thread block can be given.
int shared_memory_limit();

template <class Body>
__global__ void for_each_kernel(std::ptrdiff_t count, const __grid_constant__ Body body) {
  const std::ptrdiff_t index = row_offset(blockIdx.x, blockDim.x) + threadIdx.x;
  if (index < count) body(index);
}

// Calls body(0) to body(count - 1), a thread each.
template <class Body>
void for_each_index(Queue& queue, std::ptrdiff_t count, const Body& body) {
  constexpr int kThreads = 256;
  if (count > 0)
    launch(queue, for_each_kernel<Body>, {dim3(ceil_div<std::ptrdiff_t>(count, kThreads)), kThreads}, count,
           body);
}

}  // namespace nvc::ops::cuda
