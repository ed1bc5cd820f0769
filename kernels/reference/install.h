// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/backend.h"

namespace nvc::reference {}  // namespace nvc::reference
