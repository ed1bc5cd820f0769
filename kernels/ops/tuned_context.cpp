// Apart from context.cpp, so that a program which asks only for the core kernels need not compile the others.
#include "kernels/ops/context.h"

namespace nvc::ops {

Context::Context(Device& device, Queue& queue) : Context(device, queue, CoreKernels{}) {
#ifdef NVC_HAVE_CUDA
  if (device.is_gpu()) cuda::install_tuned(table_, device.name() == "sm90");
#endif
}

}  // namespace nvc::ops
