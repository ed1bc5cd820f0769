// Every kernel of one back end. The scalar reference defines the results; the others give the same bytes.
#pragma once

#include "kernels/gemm/kernels.h"
#include "kernels/gemm/mix.h"
#include "kernels/gradient/kernels.h"
#include "kernels/latent/kernels.h"
#include "kernels/latent/rans_kernels.h"
#include "kernels/motion/kernels.h"
#include "kernels/picture/kernels.h"
#include "kernels/picture/pixels.h"
#include "kernels/picture/skip.h"
#include "kernels/search/kernels.h"
#include "kernels/tensor/kernels.h"

namespace nvc {

// Pointers in a kernel's arguments are device memory unless their comment says otherwise.
struct KernelTable {
  NetworkKernels network;
  MixKernel mix;
  PictureKernels picture;
  PixelKernel pixels;
  SkipKernels skip;
  LayerKernels layers;
  LatentKernels latent;
  RansKernels rans;
  MotionKernels motion;
  DerivationKernels derivation;
  SearchKernels search;
  AnalysisKernels analysis;
  GradientKernels gradient;
  ops::TensorKernels tensor;  // entered by ops::Context, so that the codec alone does not link them
};

}  // namespace nvc
