// Launching kernels on a queue, with errors checked.
#pragma once

#include <cuda_runtime.h>

#include "kernels/runtime/device.h"
#include "kernels/runtime/portable.h"

namespace nvc::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

// Throws an Error that names `what` unless the call succeeded.
void check(cudaError_t status, const char* what);

cudaStream_t stream_of(Queue& cuda_queue);

// Those that were given work since they were last waited for.
int busy_queues();

struct LaunchShape {
  dim3 blocks;
  dim3 threads;
  std::size_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(Queue& queue, void (*kernel)(Parameters...), const LaunchShape& shape,
            const Arguments&... arguments) {
  kernel<<<shape.blocks, shape.threads, shape.shared_bytes, stream_of(queue)>>>(arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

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

// Starts early if the code that was loaded for the kernel does wait, and few other queues could use the room
// that it takes meanwhile. A kernel that may need more than 48 KiB of shared memory says how much.
template <auto kKernel, int kMostSharedBytes = 0, class... Arguments>
void launch_early(Queue& queue, const LaunchShape& shape, const Arguments&... arguments) {
  const cudaStream_t stream = stream_of(queue);
  thread_local int prepared_card = -1;
  thread_local bool waits = false;
  int card = 0;
  check(cudaGetDevice(&card), "launching a kernel");
  if (card != prepared_card) {
    cudaFuncAttributes code;
    check(cudaFuncGetAttributes(&code, kKernel), "loading a kernel");
    if (code.maxDynamicSharedSizeBytes < kMostSharedBytes) allow_shared_memory(kKernel, kMostSharedBytes);
    waits = code.ptxVersion >= 90;
    prepared_card = card;
  }
  cudaLaunchAttribute attribute = early_start();
  const cudaLaunchConfig_t config{shape.blocks, shape.threads, shape.shared_bytes,
                                  stream,       &attribute,    waits && busy_queues() <= 2 ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kKernel, arguments...), "launching a kernel");
}

}  // namespace nvc::cuda
