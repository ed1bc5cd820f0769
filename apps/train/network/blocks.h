// The two kinds of block, as functions like those of functions.h.
#pragma once

#include "apps/train/runtime/autograd.h"
#include "apps/train/runtime/compute.h"

namespace nvc::train {

struct BlockWeights {
  Tensor depthwise;
  Tensor expand;
  Tensor bias;
  Tensor project;
  int groups = 1;
  // A hard DepthConv's alone.
  Tensor mix_in;
  Tensor mix_in_bias;
  Tensor mix_out;
};

// input + project(hardswish(expand(depthwise 3x3))).
Tensor block(const Compute& compute, const Tensor& input, const BlockWeights& weights);
// As kernels/gemm/kernels.h defines it, with the first product.
Tensor hard_depth_conv(const Compute& compute, const Tensor& input, const BlockWeights& weights);

}  // namespace nvc::train
