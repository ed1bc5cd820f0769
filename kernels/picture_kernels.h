#pragma once

namespace nvc {

struct PictureKernels {};

}  // namespace nvc
