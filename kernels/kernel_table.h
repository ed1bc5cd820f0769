// Every kernel of one back end. The scalar reference defines the results; the others give the same bytes.
#pragma once

#include "kernels/copy_kernels.h"
#include "kernels/latent_kernels.h"
#include "kernels/lookahead_kernels.h"
#include "kernels/mix_kernels.h"
#include "kernels/motion/kernels.h"
#include "kernels/network_kernels.h"
#include "kernels/picture_kernels.h"
#include "kernels/rans_kernels.h"

namespace nvc {

// Pointers in a kernel's arguments are device memory unless their comment says otherwise.
struct KernelTable {
  NetworkKernels network;
  MixKernel mix;
  PictureKernels picture;
  CopyKernels copy;
  LatentKernels latent;
  RansKernels rans;
  MotionKernels motion;
  LookaheadKernels lookahead;
};

}  // namespace nvc
