// Padding, shuffles and convolutions of (B, C, H, W) tensors, in fp16 or fp32 unless stated.
#pragma once

#include "kernels/ops/gemm.h"

namespace nvc::ops {

// Grows the bottom and the right by repeating the last row and column. Also takes int8 and int16.
[[nodiscard]] Tensor replicate_pad(Context& context, const Tensor& x, int bottom, int right);

// out[c][8 h + i][8 w + j] = clamp(x[d][h][w] + bias[d], 0, 1), where d = 64 c + 8 i + j.
[[nodiscard]] Tensor bias_pixel_shuffle_8(Context& context, const Tensor& x, const Tensor& bias);

// Copies x into `out`, which has a quarter of the channels: out[c][2 h + i][2 w + j] = x[4 c + 2 i +
// j][h][w].
void pixel_shuffle_2(Context& context, const Tensor& x, const Tensor& out);

// (x + bias[c]) * step[c], for a bias (C) and a step (1, C, 1, 1).
[[nodiscard]] Tensor bias_quant(Context& context, const Tensor& x, const Tensor& bias, const Tensor& step);

struct Convolution {
  Tensor weights;  // (outputs, inputs, rows, columns), of the input's type; depthwise (C, 1, 3, 3)
  Tensor bias;     // (outputs)
};

struct ConvolutionOptions {
  int padding = 0;  // zeros on every side
  Tensor addend;    // optional, and shaped as the result
  Activation activation = Activation::kIdentity;
};

// activation(addend + bias + the convolution), at stride 1, as one matrix product.
[[nodiscard]] Tensor convolve(Context& context, const Tensor& x, const Convolution& convolution,
                              const ConvolutionOptions& options = {});

// Each channel by itself, with one zero of padding.
[[nodiscard]] Tensor convolve_depthwise(Context& context, const Tensor& x, const Convolution& convolution);

}  // namespace nvc::ops
