// Launching kernels on a queue, with errors checked.
#pragma once

#include <cuda_runtime.h>

#include "kernels/device.h"
#include "kernels/portable.h"

namespace nvc::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

// Throws an Error that names `what` unless the call succeeded.
void check(cudaError_t status, const char* what);

cudaStream_t stream_of(Queue& cuda_queue);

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

}  // namespace nvc::cuda
