#include "kernels/cpu/simd/install.h"

namespace nvc::NVC_ISA {

void install(CpuBackend& backend) { static_cast<void>(backend); }

}  // namespace nvc::NVC_ISA
