#pragma once

namespace nvc {

struct NetworkKernels {};

}  // namespace nvc
