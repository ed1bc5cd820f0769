// The back ends that run on the host's processors.
#pragma once

#include "kernels/cpu/cpu_level.h"
#include "kernels/runtime/device.h"

namespace nvc {

[[nodiscard]] std::shared_ptr<Device> open_cpu_device(CpuLevel level, int threads);

}  // namespace nvc
