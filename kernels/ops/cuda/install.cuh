// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/ops/op_table.h"

namespace nvc::ops::cuda {

using namespace nvc::cuda;

void install_map(OpTable& table);
void install_flat_map(OpTable& table);
void install_select(OpTable& table);
void install_gemm(OpTable& table);
void install_hopper_gemm(OpTable& table);
void install_sparse(OpTable& table);
void install_bits(OpTable& table);
void install_trellis_product(OpTable& table);
void install_trellis_search(OpTable& table);
void install_hadamard(OpTable& table);

// Tensor cores have no fp32 product, so both levels use this.
void multiply_floats(Queue& queue, const GemmArgs& args);

// Elementwise operations on any operands.
void map_strided(Queue& queue, MapOp op, const MapArgs& args);

int multiprocessor_count();
// The most shared memory that a thread block can be given.
int shared_memory_limit();

// Past 48 KiB a kernel must ask.
template <class Kernel>
void allow_shared_memory(Kernel* kernel, int bytes) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "reserving shared memory");
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// From sm_90 on, a kernel launched with this attribute is set up while the one before it still runs. Each of
// its threads must call await_earlier_kernels() before it touches what other kernels use.
inline cudaLaunchAttribute early_start() {
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  return attribute;
}

__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Starts early if the code that was loaded for the kernel does wait.
template <auto kKernel, class... Arguments>
void launch_early(Queue& queue, const LaunchShape& shape, const Arguments&... arguments) {
  static const bool waits = [] {
    cudaFuncAttributes code;
    check(cudaFuncGetAttributes(&code, kKernel), "loading a kernel");
    return code.ptxVersion >= 90;
  }();
  cudaLaunchAttribute attribute = early_start();
  const cudaLaunchConfig_t config{shape.blocks,     shape.threads, shape.shared_bytes,
                                  stream_of(queue), &attribute,    waits ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kKernel, arguments...), "launching a kernel");
}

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
