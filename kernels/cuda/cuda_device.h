// The back end for NVIDIA GPUs.
#pragma once

#include "kernels/device.h"

namespace nvc {

// kSm80 runs on every card from Ampere on; kSm90 adds what only Hopper has.
enum class CudaLevel { kSm80, kSm90 };

// Opens the first visible card, at the highest level up to `cap` that it has. `threads` bounds the host
// threads that feed it. Throws, with the reason, if there is no usable card.
[[nodiscard]] std::shared_ptr<Device> open_cuda_device(CudaLevel cap, int threads);

}  // namespace nvc
