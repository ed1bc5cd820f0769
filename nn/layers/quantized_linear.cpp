#include "nn/layers/quantized_linear.h"

#include "kernels/ops/elementwise.h"
#include "kernels/ops/gemm.h"
#include "nn/layers/initial_table.h"

namespace nvc::ops {
namespace {

// The product's input is divided by this, and its result multiplied, to stay within fp16.
constexpr float kHeadroom = 32;

constexpr Checker kCheck("QuantizedLinear");

Tensor ones(Context& context, DType type, std::ptrdiff_t count) {
  return context.from_floats(type, {count}, std::vector<float>(count, 1));
}

Tensor times(Context& context, const Tensor& a, const Tensor& b, DType type = kF32) {
  Tensor out = context.empty(type, a.shape);
  map(context, MapOp::kMultiply, {a, b}, {out});
  return out;
}

Tensor column_sums(Context& context, const Tensor& matrix) {
  return mm(context, ones(context, kF32, matrix.extent(0)).split(0, 1), matrix).reshaped({matrix.extent(1)});
}

Tensor as_rows(Context& context, const Tensor& tensor) {
  return contiguous(context, tensor).reshaped({tensor.size() / tensor.extent(-1), tensor.extent(-1)});
}

Shape with_last(Shape shape, std::ptrdiff_t extent) {
  shape.back() = extent;
  return shape;
}

QuantizedWeights checked(QuantizedWeights weights, const QuantizedLinear::Options& options) {
  const TrellisLayout& layout = weights.matrix.layout;
  check_layout(layout);
  kCheck.that(options.mode <= RunMode::kTrainFixW, "there is no such mode");
  kCheck.that(weights.sharding.side <= Sharded::kOutputs, "the sharded side must be 0, 1 or 2");
  kCheck.that(options.type == kF16 || options.type == kBf16 || options.type == kF32,
              "its type must be fp16, bf16 or fp32");
  kCheck.type("SU", weights.su, {options.type, kF32});
  kCheck.shape("SU", weights.su, {layout.columns});
  kCheck.matches("SV", weights.sv, kF32, {layout.rows});
  if (weights.bias.present()) kCheck.matches("the bias", weights.bias, kF32, {layout.rows});
  return weights;
}

}  // namespace

QuantizedWeights QuantizedWeights::make(Context& context, const TrellisLayout& layout, bool bias,
                                        DType type) {
  check_layout(layout);
  return {{layout, context.zeros(kI16, {layout.tiles(), layout.tile_words()}),
           initial_table(context, layout.code)},
          ones(context, type, layout.columns),
          ones(context, kF32, layout.rows),
          bias ? context.zeros(kF32, {layout.rows}) : Tensor{}};
}

RunMode run_mode_named(std::string_view name) {
  if (name == "eval") return RunMode::kEval;
  if (name == "train-recons") return RunMode::kTrainRecons;
  if (name == "train-fixW") return RunMode::kTrainFixW;
  kCheck.refuse("the mode must be eval, train-recons or train-fixW");
}

QuantizedLinear::QuantizedLinear(Context& context, QuantizedWeights weights, const Options& options)
    : context_(context),
      weights_(checked(std::move(weights), options)),
      options_(options),
      input_rotation_(context, weights_.matrix.layout.columns, weights_.sharding.shards_of(Sharded::kInputs)),
      output_rotation_(context, weights_.matrix.layout.rows, weights_.sharding.shards_of(Sharded::kOutputs)) {
  TrellisWeights& matrix = weights_.matrix;
  matrix.states = options.mode == RunMode::kTrainRecons
                      ? unpack_trellis(context, matrix.layout, matrix.strings)
                      : Tensor{};
  if (options.mode == RunMode::kTrainFixW) cached_ = converted(context, rotated_matrix(), options.type);
}

Tensor QuantizedLinear::rotated_matrix() const {
  const Tensor by_columns = input_rotation_.apply(context_, decode_trellis(context_, weights_.matrix));
  return output_rotation_.apply(context_, by_columns.transposed()).transposed();
}

Tensor QuantizedLinear::product(const Tensor& x, RotationOptions finish) const {
  if (cached_.present()) {
    return gemm(context_, times(context_, x, weights_.su, x.type), cached_.transposed(),
                {.column_scales = finish.after, .column_bias = finish.bias, .out_type = finish.out_type});
  }
  const Tensor rotated = input_rotation_.apply(
      context_, x, {.transposed = true, .before = weights_.su, .factor = 1 / kHeadroom});
  finish.factor = kHeadroom;
  return output_rotation_.apply(context_, trellis_product(context_, weights_.matrix, rotated), finish);
}

Tensor QuantizedLinear::forward(const Tensor& x, Saved* saved) const {
  const TrellisLayout& layout = weights_.matrix.layout;
  kCheck.that(x.rank() > 0, "x needs an axis");
  kCheck.matches("x", x, options_.type, with_last(x.shape, layout.columns));
  const Tensor rows = as_rows(context_, x);
  if (saved == nullptr)
    return product(rows, {.after = weights_.sv, .bias = weights_.bias, .out_type = x.type})
        .reshaped(with_last(x.shape, layout.rows));

  const Tensor unscaled = product(rows, {.out_type = kF32});
  *saved = {x, options_.grad_ckpt ? Tensor{} : unscaled};
  const Tensor y = context_.empty(x.type, unscaled.shape);
  const Tensor bias = weights_.bias.present() ? weights_.bias : context_.zeros(kF32, {1});
  map(context_, MapOp::kAdd, {times(context_, unscaled, weights_.sv), bias}, {y});
  return y.reshaped(with_last(x.shape, layout.rows));
}

QuantizedLinear::Gradients QuantizedLinear::backward(const Saved& saved, const Tensor& y_gradient) const {
  const TrellisLayout& layout = weights_.matrix.layout;
  kCheck.that(saved.x.present() && saved.x.size() > 0, "backward() needs what forward() saved of some rows");
  kCheck.type("the gradient", y_gradient, {options_.type, kF32});
  kCheck.shape("the gradient", y_gradient, with_last(saved.x.shape, layout.rows));
  const Tensor x = as_rows(context_, saved.x);
  const Tensor dy = converted(context_, as_rows(context_, y_gradient), kF32);
  const Tensor unscaled = saved.unscaled.present() ? saved.unscaled : product(x, {.out_type = kF32});
  const Tensor matrix = cached_.present() ? converted(context_, cached_, kF32) : rotated_matrix();
  const Tensor signed_gradient = mm(context_, times(context_, dy, weights_.sv), matrix);

  Gradients gradients{times(context_, signed_gradient, weights_.su).reshaped(saved.x.shape),
                      column_sums(context_, times(context_, signed_gradient, x)),
                      column_sums(context_, times(context_, dy, unscaled)),
                      weights_.bias.present() ? column_sums(context_, dy) : Tensor{}};
  if (layout.code.has_table() && !cached_.present()) {
    const Tensor left = output_rotation_.apply(context_, dy, {.transposed = true, .before = weights_.sv});
    const Tensor right =
        input_rotation_.apply(context_, x, {.transposed = true, .before = weights_.su, .out_type = kF32});
    gradients.table = table_gradient(mm(context_, left.transposed(), right));
  }
  return gradients;
}

// Summed on the host, where the order is fixed.
Tensor QuantizedLinear::table_gradient(const Tensor& matrix_gradient) const {
  const TrellisWeights& matrix = weights_.matrix;
  const TrellisLayout& layout = matrix.layout;
  const TrellisCode& code = layout.code;
  const auto states = context_.download<std::uint16_t>(
      matrix.states.present() ? matrix.states : unpack_trellis(context_, layout, matrix.strings));
  const std::vector<float> by_weight = context_.to_floats(matrix_gradient);
  std::vector<double> sums(matrix.table.size());
  for (int at = 0; at < std::ssize(by_weight); ++at) {
    const int position = layout.position_of(at / layout.columns, at % layout.columns);
    const std::uint16_t state =
        states[row_offset(layout.tile_of(at / layout.columns, at % layout.columns), layout.steps()) +
               position / code.vector_size];
    const int component = position % code.vector_size;
    sums[code.entry(state) * code.vector_size + component] +=
        code.negates(state, component) ? -by_weight[at] : by_weight[at];
  }
  return context_.from_floats(kF32, matrix.table.shape, {sums.begin(), sums.end()});
}

}  // namespace nvc::ops
