#pragma once

namespace nvc {

struct RansKernels {};

}  // namespace nvc
