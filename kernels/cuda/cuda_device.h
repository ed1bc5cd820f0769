// The back end for NVIDIA GPUs.
#pragma once

#include <cstdint>

#include "kernels/runtime/device.h"

namespace nvc {

// kSm80 runs on every card from Ampere on; kSm90 adds what only Hopper has.
enum class CudaLevel { kSm80, kSm90 };

// Opens a card at the highest level up to `cap` that it has. `threads` bounds the host threads that feed it,
// and each that does is left with the card as its current one. Throws, with the reason, if it is not usable.
[[nodiscard]] std::shared_ptr<Device> open_cuda_device(CudaLevel cap, int threads, int card = 0,
                                                       std::size_t memory_cap = SIZE_MAX);

}  // namespace nvc
