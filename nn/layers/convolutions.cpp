#include "nn/layers/convolutions.h"

#include "kernels/ops/elementwise.h"
#include "kernels/ops/latents.h"

namespace nvc::ops {
namespace {

Convolution zero_convolution(Context& context, DType type, std::ptrdiff_t inputs, std::ptrdiff_t outputs,
                             int kernel = 1) {
  return {context.zeros(type, {outputs, inputs, kernel, kernel}), context.zeros(type, {outputs})};
}

}  // namespace

DepthConv DepthConv::make(Context& context, DType type, int inputs, int outputs, bool shortcut,
                          bool force_adaptor) {
  const auto pointwise = [&](std::ptrdiff_t from, std::ptrdiff_t to) {
    return zero_convolution(context, type, from, to);
  };
  return {inputs != outputs || force_adaptor ? pointwise(inputs, outputs) : Convolution{},
          pointwise(outputs, outputs),
          zero_convolution(context, type, 1, outputs, 3),
          pointwise(outputs, outputs),
          pointwise(outputs, row_offset(4, outputs)),
          pointwise(row_offset(2, outputs), outputs),
          shortcut};
}

Tensor DepthConv::forward(Context& context, const Tensor& input, const Tensor& step,
                          const ExtraChannels& extra) const {
  const Checker check("DepthConv");
  const Tensor x = adaptor.weights.present() ? convolve(context, input, adaptor) : input;
  const ConvolutionOptions activated{.activation = Activation::kWeightedSilu};
  const Tensor spread = convolve_depthwise(context, convolve(context, x, mix_in, activated), depthwise);
  const Tensor u = convolve(context, spread, mix_out, {.addend = x});

  const std::ptrdiff_t channels = x.extent(1);
  check.shape("the expanding kernel", expand.weights, {4 * channels, channels, 1, 1});
  const Tensor wide = convolve(context, u, expand, activated);
  const Tensor first_half = wide.slice(1, 0, 2 * channels);
  map(context, MapOp::kAdd, {first_half, wide.slice(1, 2 * channels, 2 * channels)}, {first_half});
  Tensor y = convolve(context, first_half, project, {.addend = u});
  if (!shortcut && !step.present() && !extra.tensor.present()) return y;

  const Concatenated out = concatenation(context, check, y.type, y.shape, extra.tensor, extra.in_front);
  const Tensor added = shortcut ? x : context.zeros(y.type, {1});
  if (step.present()) {
    check.matches("the step", step, y.type, {1, channels, 1, 1});
    map(context, MapOp::kAddMultiply, {y, added, step}, {out.own});
  } else {
    map(context, MapOp::kAdd, {y, added}, {out.own});
  }
  return out.all;
}

SubpelConv2x SubpelConv2x::make(Context& context, DType type, int inputs, int outputs, int kernel,
                                int padding) {
  return {zero_convolution(context, type, inputs, row_offset(4, outputs), kernel), padding};
}

Tensor SubpelConv2x::forward(Context& context, const Tensor& x, const ExtraChannels& extra) const {
  const Tensor wide = convolve(context, x, convolution, {.padding = padding});
  const Shape shape = {wide.extent(0), wide.extent(1) / 4, 2 * wide.extent(2), 2 * wide.extent(3)};
  const Concatenated out =
      concatenation(context, Checker("SubpelConv2x"), x.type, shape, extra.tensor, extra.in_front);
  pixel_shuffle_2(context, wide, out.own);
  return out.all;
}

}  // namespace nvc::ops
