#include "kernels/ops/gemm.h"

#include "kernels/ops/elementwise.h"

namespace nvc::ops {
namespace {

bool has_readable_rows(const Context& context, const Tensor& tensor) {
  const int alignment = context.kernels().gemm_alignment;
  const Matrices matrices = matrices_of(tensor);
  const auto aligned = [&](std::ptrdiff_t stride) {
    return stride >= 0 && stride * bytes_of(tensor.type) % alignment == 0;
  };
  return tensor.type == product_type(context, tensor.type) && matrices.column_stride == 1 &&
         matrices.row_stride >= tensor.extent(-1) && aligned(matrices.row_stride) &&
         aligned(matrices.batch_stride) && reinterpret_cast<std::uintptr_t>(tensor.data) % alignment == 0;
}

Tensor with_readable_rows(Context& context, const Tensor& tensor) {
  if (has_readable_rows(context, tensor)) return tensor;
  Shape padded = tensor.shape;
  padded.back() = round_up<std::ptrdiff_t>(padded.back(), context.kernels().gemm_alignment);
  Tensor rows = context.empty(product_type(context, tensor.type), padded).slice(-1, 0, tensor.extent(-1));
  copy(context, tensor, rows);
  return rows;
}

Tensor readable_b(Context& context, const Tensor& b) {
  if (b.stride(-2) != 1 && context.kernels().reads_rows_of_b(product_type(context, b.type)))
    return with_readable_rows(context, b);
  return with_readable_rows(context, b.transposed()).transposed();
}

Tensor checked_gemm(Context& context, const Checker& check, const Tensor& a, const Tensor& b,
                    const GemmOptions& options) {
  check.type("A", a, {kF32, kF16, kBf16, kF8, kI8});
  check.type("B", b, {a.type});
  check.that(a.rank() >= 2 && a.rank() <= 3 && b.rank() >= 2 && b.rank() <= 3, "A and B need rank 2 or 3");
  if (a.extent(-1) != b.extent(-2) || (a.rank() + b.rank() == 6 && a.extent(0) != b.extent(0)))
    check.refuse("cannot multiply " + describe(a.shape) + " by " + describe(b.shape));
  Shape shape = {a.extent(-2), b.extent(-1)};
  if (a.rank() + b.rank() > 4) shape.insert(shape.begin(), (a.rank() == 3 ? a : b).extent(0));
  const Tensor rows = with_readable_rows(context, a);
  const DType wide = a.type == kI8 ? kI32 : kF32;
  return multiply_prepared(context, check, {.k = static_cast<int>(a.extent(-1)), .a = matrices_of(rows)}, b,
                           shape, bytes_of(a.type) == 1 ? wide : a.type, options);
}

Tensor checked_addmm(Context& context, const Checker& check, const Tensor& a, const Tensor& b,
                     GemmOptions options) {
  check.type("A", a, {kF16, kBf16, kF32});
  check.rank("A", a, 2);
  check.rank("B", b, 2);
  if (const Tensor& c = options.addend; c.present())
    check.matches("C", c, a.type, c.rank() == 1 ? Shape{b.extent(1)} : Shape{a.extent(0), b.extent(1)});
  options.out_type = a.type;
  return checked_gemm(context, check, a, b, options);
}

}  // namespace

Matrices matrices_of(const Tensor& tensor) {
  return {tensor.data, tensor.type, tensor.rank() > 2 && tensor.extent(-3) > 1 ? tensor.stride(-3) : 0,
          tensor.stride(-2), tensor.stride(-1)};
}

DType product_type(const Context& context, DType type) {
  return type == kF8 && !context.kernels().multiplies_fp8 ? kF16 : type;
}

Tensor multiply_prepared(Context& context, const Checker& check, GemmArgs args, const Tensor& b,
                         const Shape& out_shape, DType default_type, const GemmOptions& options) {
  check.that(args.k > 0, "the matrices need a depth of at least 1");
  check.that(b.type != kI8 || args.k <= kMaxInt8Depth, "int8 sums could overflow past a depth of 131071");
  const auto [columns, cluster] = args.tiling = options.tiling;
  check.that(
      (columns == 0 || columns == 128 || columns == 256) && cluster >= 0 && cluster <= 4 && cluster != 3,
      "tiles have 128 or 256 columns, in clusters of 1, 2 or 4");
  const DType type = options.out_type.value_or(options.out.present() ? options.out.type : default_type);
  Tensor out = output_or_new(context, check, options.out, type, out_shape);
  check.type("the result", out, {kF32, kF16, kBf16, kI8, kI32});
  args.batches = out.rank() == 3 ? static_cast<int>(out.extent(0)) : 1;
  args.m = static_cast<int>(out.extent(-2));
  args.n = static_cast<int>(out.extent(-1));

  const Tensor row_scales = optional_floats(context, check, "the row scales", options.row_scales, args.m);
  const Tensor column_scales =
      optional_floats(context, check, "the column scales", options.column_scales, args.n);
  const Tensor row_bias = optional_floats(context, check, "the row bias", options.row_bias, args.m);
  const Tensor column_bias = optional_floats(context, check, "the column bias", options.column_bias, args.n);
  args.epilogue = {options.alpha,
                   options.beta,
                   options.output_scale,
                   options.activation,
                   row_scales.as<float>(),
                   column_scales.as<float>(),
                   row_bias.as<float>(),
                   column_bias.as<float>(),
                   {},
                   matrices_of(out)};
  if (options.addend.present() && options.beta != 0) {
    check.type("the addend", options.addend, {kF32, kF16, kBf16});
    args.epilogue.addend = matrices_of(options.addend.broadcast(out_shape));
  }
  check.that(type != kI32 || (b.type == kI8 && args.epilogue.only_converts()),
             "an int32 result holds only the bare sums of int8; choose another out_type");
  if (out.size() == 0) return out;

  const Tensor readable = readable_b(context, b);
  args.b = matrices_of(readable);
  const TensorKernels& kernels = context.kernels();
  const Tensor scratch = context.empty(
      kF32, {static_cast<std::ptrdiff_t>(ceil_div<std::size_t>(kernels.gemm_scratch_bytes(args), 4))});
  args.scratch = scratch.data;
  kernels.gemm(context.queue(), args);
  return out;
}

Tensor gemm(Context& context, const Tensor& a, const Tensor& b, const GemmOptions& options) {
  return checked_gemm(context, Checker("gemm"), a, b, options);
}

Tensor mm(Context& context, const Tensor& a, const Tensor& b, const Tensor& out) {
  return checked_addmm(context, Checker("mm"), a, b, {.out = out});
}

Tensor addmm(Context& context, const Tensor& c, const Tensor& a, const Tensor& b, float beta, float alpha,
             const Tensor& out) {
  return checked_addmm(context, Checker("addmm"), a, b,
                       {.alpha = alpha, .beta = beta, .addend = c, .out = out});
}

Activation fused_activation(int id) {
  if (id == 2) return Activation::kIdentity;
  if (id == 3) return Activation::kGelu;
  if (id == 4) return Activation::kRelu;
  Checker("fused_activation").refuse("there is no activation " + std::to_string(id) + "; use 2, 3 or 4");
}

Activation fused_activation(std::string_view name) {
  if (name == "fused_bias_col") return Activation::kIdentity;
  if (name == "fused_bias_gelu") return Activation::kGelu;
  if (name == "fused_bias_relu") return Activation::kRelu;
  Checker("fused_activation").refuse("the name must be fused_bias_col, fused_bias_gelu or fused_bias_relu");
}

Tensor fused_addmm_bias_col_act(Context& context, const Tensor& c, const Tensor& a, const Tensor& b,
                                float beta, float alpha, const Tensor& bias, Activation activation,
                                const Tensor& out) {
  const Checker check("fused_addmm_bias_col_act");
  check.rank("A", a, 2);
  check.rank("B", b, 2);
  const bool by_column = !out.present() || out.is_contiguous();
  check.shape("the bias", bias, by_column ? Shape{1, b.extent(1)} : Shape{a.extent(0), 1});
  GemmOptions options{.alpha = alpha, .beta = beta, .addend = c, .activation = activation, .out = out};
  (by_column ? options.column_bias : options.row_bias) = contiguous(context, bias).reshaped({bias.size()});
  return checked_addmm(context, check, a, b, options);
}

Tensor bmm(Context& context, const Tensor& a, const Tensor& b, const BmmOptions& options) {
  const Checker check("bmm");
  check.type("A", a, {kF16, kBf16, kI8});
  check.rank("A", a, 3);
  check.rank("B", b, 3);
  const std::string_view format = options.format;
  check.that(format.size() == 2 && format.find_first_not_of("NT") == std::string_view::npos,
             "the format must be NN, NT, TN or TT");
  if (a.type == kI8) {
    check.that(options.out_type == kF16 || options.out_type == kBf16,
               "int8 needs an out_type of fp16 or bf16");
    check.type("input_scales", options.input_scales, {kF32});
    check.type("mat2_scales", options.mat2_scales, {kF32});
  } else {
    check.that(!options.input_scales.present() && !options.mat2_scales.present() &&
                   options.out_type.value_or(a.type) == a.type,
               "only int8 takes scales and another out_type");
  }
  return checked_gemm(context, check, format[1] == 'T' ? a.transposed() : a,
                      format[0] == 'T' ? b.transposed() : b,
                      {.alpha = options.alpha,
                       .row_scales = options.input_scales,
                       .column_scales = options.mat2_scales,
                       .out_type = options.out_type.value_or(a.type),
                       .out = options.out});
}

}  // namespace nvc::ops
