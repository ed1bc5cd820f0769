// The back ends that run on the host's processors.
#pragma once

#include "kernels/device.h"

namespace nvc {

enum class CpuLevel { kScalar, kAvx2, kAvx512Bw, kAvx512Vnni };

[[nodiscard]] CpuLevel best_cpu_level();
[[nodiscard]] std::shared_ptr<Device> open_cpu_device(CpuLevel level, int threads);

}  // namespace nvc
