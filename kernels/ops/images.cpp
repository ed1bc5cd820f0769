#include "kernels/ops/images.h"

#include "kernels/ops/elementwise.h"

namespace nvc::ops {
namespace {

void check_image(const Checker& check, const Tensor& x, std::initializer_list<DType> types = {kF16, kF32}) {
  check.type("x", x, types);
  check.rank("x", x, 4);
  check.that(x.size() > 0, "x is empty");
}

// A vector (C) as (C, 1, 1).
Tensor by_channel(const Tensor& vector) { return vector.split(0, vector.extent(0)).split(1, 1); }

// Views of the two sides of a pixel shuffle, both as (B, c, h, i, w, j).
Tensor shuffle_source(const Tensor& x, int factor) {
  return x.split(1, x.extent(1) / row_offset(factor, factor)).split(2, factor).permuted({0, 1, 4, 2, 5, 3});
}
Tensor shuffle_target(const Tensor& out, const Tensor& x) {
  return out.split(3, x.extent(3)).split(2, x.extent(2));
}

Shape shuffled_shape(const Checker& check, const Tensor& x, std::ptrdiff_t factor) {
  check_image(check, x);
  if (x.extent(1) % (factor * factor) != 0)
    check.refuse("x needs a multiple of " + std::to_string(factor * factor) + " channels");
  return {x.extent(0), x.extent(1) / (factor * factor), x.extent(2) * factor, x.extent(3) * factor};
}

Tensor zero_padded(Context& context, const Tensor& x, std::ptrdiff_t padding) {
  if (padding == 0) return x;
  Tensor padded =
      context.zeros(x.type, {x.extent(0), x.extent(1), x.extent(2) + 2 * padding, x.extent(3) + 2 * padding});
  copy(context, x, padded.slice(2, padding, x.extent(2)).slice(3, padding, x.extent(3)));
  return padded;
}

}  // namespace

Tensor replicate_pad(Context& context, const Tensor& x, int bottom, int right) {
  const Checker check("replicate_pad");
  check_image(check, x, {kF16, kF32, kI8, kI16});
  check.that(bottom >= 0 && right >= 0, "a pad is negative");
  const std::ptrdiff_t height = x.extent(2);
  const std::ptrdiff_t width = x.extent(3);
  Tensor out = context.empty(x.type, {x.extent(0), x.extent(1), height + bottom, width + right});
  copy(context, x, out.slice(2, 0, height).slice(3, 0, width));
  copy(context, x.slice(3, width - 1, 1), out.slice(2, 0, height).slice(3, width, right));
  copy(context, out.slice(2, height - 1, 1), out.slice(2, height, bottom));
  return out;
}

Tensor bias_pixel_shuffle_8(Context& context, const Tensor& x, const Tensor& bias) {
  const Checker check("bias_pixel_shuffle_8");
  Tensor out = context.empty(x.type, shuffled_shape(check, x, 8));
  check.matches("the bias", bias, x.type, {x.extent(1)});
  map(context, MapOp::kAddSaturate,
      {shuffle_source(x, 8), shuffle_source(by_channel(bias).broadcast(x.shape), 8)},
      {shuffle_target(out, x)});
  return out;
}

void pixel_shuffle_2(Context& context, const Tensor& x, const Tensor& out) {
  const Checker check("pixel_shuffle_2");
  check.output("out", out, x.type, shuffled_shape(check, x, 2));
  // With j outermost, a run is a row of x rather than two elements.
  copy(context, shuffle_source(x, 2).transposed(), shuffle_target(out, x).transposed());
}

Tensor bias_quant(Context& context, const Tensor& x, const Tensor& bias, const Tensor& step) {
  const Checker check("bias_quant");
  check_image(check, x);
  check.matches("the bias", bias, x.type, {x.extent(1)});
  check.matches("the step", step, x.type, {1, x.extent(1), 1, 1});
  Tensor out = context.empty(x.type, x.shape);
  map(context, MapOp::kAddMultiply, {x, by_channel(bias), step}, {out});
  return out;
}

Tensor convolve(Context& context, const Tensor& x, const Convolution& convolution,
                const ConvolutionOptions& options) {
  const Checker check("convolve");
  check_image(check, x);
  const Tensor& weights = convolution.weights;
  check.rank("the kernel", weights, 4);
  const std::ptrdiff_t outputs = weights.extent(0);
  const std::ptrdiff_t rows = weights.extent(2);
  const std::ptrdiff_t columns = weights.extent(3);
  check.matches("the kernel", weights, x.type, {outputs, x.extent(1), rows, columns});
  check.shape("the bias", convolution.bias, {outputs});
  check.that(options.padding >= 0, "the padding is negative");

  // Each output's window, as (B, C, rows, columns, H, W).
  Tensor windows = zero_padded(context, x, options.padding);
  const Shape shape = {x.extent(0), outputs, windows.extent(2) - rows + 1, windows.extent(3) - columns + 1};
  check.that(weights.size() > 0 && shape[2] > 0 && shape[3] > 0,
             "the kernel is empty, or larger than the padded input");
  windows.shape = {x.extent(0), x.extent(1), rows, columns, shape[2], shape[3]};
  windows.strides.insert(windows.strides.end(), {windows.stride(2), windows.stride(3)});

  const std::ptrdiff_t depth = weights.size() / outputs;
  const auto as_matrices = [&](const Tensor& tensor, std::ptrdiff_t height) {
    return contiguous(context, tensor).reshaped({shape[0], height, shape[2] * shape[3]});
  };
  GemmOptions epilogue{.row_bias = convolution.bias, .activation = options.activation};
  if (options.addend.present()) {
    check.shape("the addend", options.addend, shape);
    epilogue.addend = as_matrices(options.addend, outputs);
  }
  return gemm(context, contiguous(context, weights).reshaped({outputs, depth}), as_matrices(windows, depth),
              epilogue)
      .reshaped(shape);
}

Tensor convolve_depthwise(Context& context, const Tensor& x, const Convolution& convolution) {
  const Checker check("convolve_depthwise");
  check_image(check, x);
  check.matches("the kernel", convolution.weights, x.type, {x.extent(1), 1, 3, 3});
  check.rank("the bias", convolution.bias, 1);
  const Tensor bias = optional_floats(context, check, "the bias", convolution.bias, x.extent(1));
  const Tensor weights = converted(context, convolution.weights, kF32);
  const Tensor input = contiguous(context, x);
  Tensor out = context.empty(x.type, x.shape);
  const auto extent = [&](int axis) { return static_cast<int>(x.extent(axis)); };
  context.kernels().depthwise(
      context.queue(), {input.data, out.data, x.type, extent(0) * extent(1), extent(1), extent(2), extent(3),
                        weights.as<float>(), bias.as<float>()});
  return out;
}

}  // namespace nvc::ops
