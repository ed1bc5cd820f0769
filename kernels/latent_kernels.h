#pragma once

namespace nvc {

struct LatentKernels {};

}  // namespace nvc
