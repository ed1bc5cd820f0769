#include "kernels/ops/latents.h"

#include <array>
#include <limits>

#include "kernels/gemm/tensor_view.h"
#include "kernels/ops/elementwise.h"

namespace nvc::ops {
namespace {

// No value is at most this.
constexpr float kNoThreshold = std::numeric_limits<float>::quiet_NaN();

void check_alike(const Checker& check, std::initializer_list<std::pair<const char*, const Tensor&>> tensors) {
  const auto& [first_name, first] = *tensors.begin();
  check.type(first_name, first, {kF16, kF32});
  for (const auto& [name, tensor] : tensors) check.matches(name, tensor, first.type, first.shape);
}

void check_symbols(const Tensor& symbols, const Tensor& scales) {
  const Checker check("build_index_enc");
  check_alike(check, {{"scales", scales}});
  check.type("symbols", symbols, {scales.type, kI8});
  check.shape("symbols", symbols, scales.shape);
}

Tensor empty_like(Context& context, const Tensor& tensor) { return context.empty(tensor.type, tensor.shape); }

Concatenated restore(Context& context, const Checker& check, int groups, const Tensor& y, const Tensor& means,
                     const Tensor& mask, const Tensor& extra = {}) {
  check_alike(check, {{"means", means}, {"the mask", mask}});
  check.rank("means", means, 4);
  check.that(means.extent(1) % groups == 0, "the groups do not divide the channels");
  check.matches("y", y, means.type, means.slice(1, 0, means.extent(1) / groups).shape);
  Concatenated out = concatenation(context, check, means.type, means.shape, extra, false);
  map(context, MapOp::kAddMultiply, {y.split(1, 1), means.split(1, groups), mask.split(1, groups)},
      {out.own.split(1, groups)});
  return out;
}

}  // namespace

Rounded round_and_to_int8(Context& context, const Tensor& z) {
  check_alike(Checker("round_and_to_int8"), {{"z", z}});
  Rounded out{empty_like(context, z), context.empty(kI8, z.shape)};
  map(context, MapOp::kRound, {z}, {out.values, out.int8});
  return out;
}

Divided clamp_reciprocal_with_quant(Context& context, const Tensor& q, const Tensor& y, float min) {
  check_alike(Checker("clamp_reciprocal_with_quant"), {{"q", q}, {"y", y}});
  Divided out{empty_like(context, q), empty_like(context, q)};
  // The step that divides must be the step that is returned.
  map(context, MapOp::kClampDivide, {q, y}, {out.step, out.quotient},
      {q.type == kF16 ? from_f16(to_f16(min)) : min});
  return out;
}

Tensor add_and_multiply(Context& context, const Tensor& a, const Tensor& b, const Tensor& q) {
  check_alike(Checker("add_and_multiply"), {{"a", a}, {"b", b}, {"q", q}});
  Tensor out = empty_like(context, a);
  map(context, MapOp::kAddMultiply, {a, b, q}, {out});
  return out;
}

Tensor pass_mask(Context& context, DType type, const Shape& shape, int passes, int pass) {
  const Checker check("pass_mask");
  check.that((passes == 2 || passes == 4) && pass >= 0 && pass < passes, "it needs one of 2 or 4 passes");
  check.that(shape.size() == 4 && shape[1] % passes == 0,
             "it needs (B, C, H, W), with channels that the passes divide");
  Tensor mask = context.empty(type, shape);
  check.type("the mask", mask, {kF16, kF32});
  constexpr std::array kPhaseFlips = {0, 3, 2, 1};
  std::vector<float> planes;
  for (int group = 0; group < passes; ++group) {
    for (int at = 0; at < shape[2] * shape[3]; ++at) {
      const auto x = static_cast<int>(at % shape[3]);
      const auto y = static_cast<int>(at / shape[3]);
      const bool covered =
          passes == 2 ? (x + y + group + pass) % 2 == 0 : phase_of(x, y) == (group ^ kPhaseFlips.at(pass));
      planes.push_back(covered ? 1 : 0);
    }
  }
  copy(context, context.from_floats(type, {passes, 1, shape[2], shape[3]}, planes), mask.split(1, passes));
  return mask;
}

MaskedPass process_with_mask(Context& context, const Tensor& y, const Tensor& scales, const Tensor& means,
                             const Tensor& mask, std::optional<float> threshold) {
  check_alike(Checker("process_with_mask"),
              {{"y", y}, {"scales", scales}, {"means", means}, {"the mask", mask}});
  MaskedPass out{empty_like(context, y), empty_like(context, y), empty_like(context, y),
                 empty_like(context, y)};
  map(context, MapOp::kQuantiseMasked, {y, scales, means, mask},
      {out.residuals, out.symbols, out.reconstruction, out.scales}, {threshold.value_or(kNoThreshold)});
  return out;
}

Tensor combine_for_reading_2x(Context& context, const Tensor& x, const Tensor& mask, bool in_place) {
  const Checker check("combine_for_reading_2x");
  check_alike(check, {{"x", x}, {"the mask", mask}});
  check.that(x.rank() == 4 && x.extent(1) % 2 == 0, "x needs rank 4 and an even number of channels");
  const std::ptrdiff_t half = x.extent(1) / 2;
  const Tensor first = x.slice(1, 0, half);
  Tensor out = output_or_new(context, check, in_place ? first : Tensor{}, x.type, first.shape);
  map(context, MapOp::kProductSum,
      {first, mask.slice(1, 0, half), x.slice(1, half, half), mask.slice(1, half, half)}, {out});
  return out;
}

Tensor restore_y_2x(Context& context, const Tensor& y, const Tensor& means, const Tensor& mask) {
  return restore(context, Checker("restore_y_2x"), 2, y, means, mask).all;
}

Tensor restore_y_4x(Context& context, const Tensor& y, const Tensor& means, const Tensor& mask) {
  return restore(context, Checker("restore_y_4x"), 4, y, means, mask).all;
}

Concatenated concatenation(Context& context, const Checker& check, DType type, const Shape& shape,
                           const Tensor& extra, bool extra_first) {
  if (extra.present()) check.rank("the extra tensor", extra, 4);
  const std::ptrdiff_t more = extra.present() ? extra.extent(1) : 0;
  const Tensor all = context.empty(type, {shape[0], shape[1] + more, shape[2], shape[3]});
  if (extra.present()) {
    const Tensor place = all.slice(1, extra_first ? 0 : shape[1], more);
    check.matches("the extra tensor", extra, type, place.shape);
    copy(context, extra, place);
  }
  return {all.slice(1, extra_first ? more : 0, shape[1]), all};
}

Concatenated restore_y_2x_with_cat_after(Context& context, const Tensor& y, const Tensor& means,
                                         const Tensor& mask, const Tensor& extra) {
  const Checker check("restore_y_2x_with_cat_after");
  check.rank("the extra tensor", extra, 4);
  return restore(context, check, 2, y, means, mask, extra);
}

ScaleIndexes build_index_dec(Context& context, const Tensor& scales, const ScaleTable& table,
                             std::optional<float> skip) {
  check_alike(Checker("build_index_dec"), {{"scales", scales}});
  ScaleIndexes out{context.empty(kU8, scales.shape), skip ? context.empty(kBool, scales.shape) : Tensor{}};
  map(context, MapOp::kIndexScales, {scales}, {out.levels, out.keep}, {skip.value_or(0), table.buckets()});
  return out;
}

KeptIndexes list_kept_indexes(Context& context, const Tensor& symbols, const Tensor& scales,
                              const ScaleTable& table, float skip) {
  check_symbols(symbols, scales);
  const auto size = static_cast<int>(scales.size());
  KeptIndexes out{context.empty(kI16, {size}),
                  size == 0 ? context.zeros(kI32, {1}) : context.empty(kI32, {1})};
  if (size == 0) return out;
  const Tensor flat_scales = contiguous(context, scales);
  const Tensor flat_symbols = contiguous(context, symbols);
  const Tensor scratch = context.empty(kI32, {ceil_div(size, SelectArgs::kChunk), 2});
  context.kernels().select(context.queue(),
                           {{{flat_scales.data, scales.type, {1}}, {flat_symbols.data, symbols.type, {1}}},
                            {skip, table.buckets()},
                            size,
                            out.values.as<std::int16_t>(),
                            out.count.as<std::int32_t>(),
                            scratch.as<std::uint64_t>()});
  return out;
}

Tensor build_index_enc(Context& context, const Tensor& symbols, const Tensor& scales, const ScaleTable& table,
                       std::optional<float> skip) {
  if (skip) {
    const KeptIndexes kept = list_kept_indexes(context, symbols, scales, table, *skip);
    return kept.values.slice(0, 0, context.download<std::int32_t>(kept.count)[0]);
  }
  check_symbols(symbols, scales);
  Tensor all = context.empty(kI16, scales.shape);
  map(context, MapOp::kIndexSymbols, {scales, symbols}, {all, {}}, {0, table.buckets()});
  return all;
}

}  // namespace nvc::ops
