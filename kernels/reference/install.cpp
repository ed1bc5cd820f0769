#include "kernels/reference/install.h"

namespace nvc::reference {

void install(CpuBackend& backend) { static_cast<void>(backend); }

}  // namespace nvc::reference
