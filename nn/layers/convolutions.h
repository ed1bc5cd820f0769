// DepthConv and SubpelConv2x on (B, C, H, W) tensors of fp16 or fp32. nn/compound_ops.h has the forms that a
// model's graph runs, which are integer and bit-exact.
#pragma once

#include "kernels/ops/images.h"

namespace nvc::ops {

struct ExtraChannels {
  Tensor tensor;  // optional; its channels join the result's
  bool in_front = true;
};

// With w(x) = x sigmoid(4 x), and x first replaced by adaptor(x) if there is one:
//   u = x + mix_out(depthwise(w(mix_in(x))))
//   y = u + project(the sum of the two channel halves of w(expand(u)))
struct DepthConv {
  Convolution adaptor;  // needed if the channels change; all but `depthwise` are 1 x 1
  Convolution mix_in;
  Convolution depthwise;
  Convolution mix_out;
  Convolution expand;   // to 4 C channels
  Convolution project;  // from 2 C
  bool shortcut = false;

  // With zero weights, to be filled in.
  [[nodiscard]] static DepthConv make(Context& context, DType type, int inputs, int outputs,
                                      bool shortcut = false, bool force_adaptor = false);

  // y, plus x with `shortcut`, times the optional step (1, C, 1, 1).
  [[nodiscard]] Tensor forward(Context& context, const Tensor& input, const Tensor& step = {},
                               const ExtraChannels& extra = {}) const;
};

// A convolution to four times the output's channels, shuffled to twice the height and width.
struct SubpelConv2x {
  Convolution convolution;
  int padding = 0;

  [[nodiscard]] static SubpelConv2x make(Context& context, DType type, int inputs, int outputs, int kernel,
                                         int padding = 0);

  [[nodiscard]] Tensor forward(Context& context, const Tensor& x, const ExtraChannels& extra = {}) const;
};

}  // namespace nvc::ops
