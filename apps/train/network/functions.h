// The fused kernels as functions that autograd can differentiate. Each rounds as the codec does, and passes
// gradients straight through that rounding. Tensors are contiguous, and [picture, y, x, channel] unless a
// comment says otherwise. They mix freely with libtorch's own operations.
#pragma once

#include "apps/train/runtime/autograd.h"
#include "apps/train/runtime/compute.h"

namespace nvc::train {

struct LayerInput {
  Tensor tensor;
  Sampling sampling = Sampling::kSame;
  bool absolute = false;
};

struct LinearLayer {
  std::vector<LayerInput> inputs;
  Tensor weights;       // [phase and output, the inputs' channels side by side]
  Tensor bias;          // optional: [phase and output]
  Tensor condition;     // optional: [picture, output]
  Tensor addend;        // optional
  int phases = 1;       // with 4, each place in a 2x2 block of the output has its own rows
  bool is_int8 = true;  // each input is rounded to int8 at each position
};

// Fills `output`, which is new, and returns it.
Tensor linear(const Compute& compute, const LinearLayer& layer, Tensor output);

struct CodedPass {
  Tensor values;
  Tensor magnitudes;
  Tensor bits;  // [picture]
};

struct PassCoding {
  PassMask mask;
  RateTables tables;
  const FrameSetting* settings = nullptr;  // for the dither's seeds
  int number = 0;                          // varies the dither
};

// Quantises one masked pass of a latent, given a mean and a raw scale for each of the pass's channels.
CodedPass code_pass(const Compute& compute, const Tensor& latent, const Tensor& parameters,
                    const PassCoding& coding);

// The passes' values, back in their groups.
Tensor merge_passes(const Compute& compute, const Tensors& passes, const std::vector<PassMask>& masks);

// Writes the pictures, and returns each one's squared error in quantiser steps: [picture].
Tensor reconstruct(const Compute& compute, const PictureBatch& batch, const Tensor& residual,
                   const Tensor& gates, const PictureView& pictures);

}  // namespace nvc::train
