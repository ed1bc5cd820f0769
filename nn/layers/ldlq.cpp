#include "nn/layers/ldlq.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/ops/elementwise.h"
#include "kernels/ops/gemm.h"
#include "nn/layers/initial_table.h"

namespace nvc::ops {
namespace {

using Values = std::vector<float>;

constexpr Checker kLdlqCheck("LDLQ");

void check_problem(const Tensor& weights, const Tensor& hessian) {
  kLdlqCheck.type("W", weights, {kF32});
  kLdlqCheck.rank("W", weights, 2);
  kLdlqCheck.matches("H", hessian, kF32, {weights.extent(1), weights.extent(1)});
}

// A of H = A D A^T, unit block-lower-triangular: the Cholesky factor over its diagonal blocks.
Values block_factor(const Values& hessian, std::ptrdiff_t n, int block) {
  const std::vector<double> lower = cholesky_factor(hessian, n);
  Values factor(hessian.size());
  for (std::ptrdiff_t i = 0; i < n; ++i) {
    for (std::ptrdiff_t j = i; j >= 0; --j) {
      double rest = lower[i * n + j];
      for (std::ptrdiff_t k = j + 1; k % block != 0; ++k) rest -= factor[i * n + k] * lower[k * n + j];
      factor[i * n + j] = static_cast<float>(rest / lower[j * n + j]);
    }
  }
  return factor;
}

void subtract(Context& context, const Tensor& a, const Tensor& b, const Tensor& out) {
  const Tensor signs = context.from_floats(kF32, {2}, {1, -1});
  map(context, MapOp::kProductSum, {a, signs.slice(0, 0, 1), b, signs.slice(0, 1, 1)}, {out});
}

// A column of tiles, (m, tile columns), as each tile's weights in the order of its string.
Tensor in_string_order(const TrellisLayout& layout, const Tensor& column) {
  Tensor tiles = column.split(0, layout.rows / layout.tile_rows);
  if (layout.order == TrellisOrder::kRowMajor) return tiles;
  return tiles.split(2, 2).split(3, 4).split(1, 2).permuted({0, 2, 4, 3, 1, 5});
}

double mean_square(const Values& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
         static_cast<double>(values.size());
}

// Scales each shard of `axis` to the RMS `wanted`, and returns each row's or column's divisor.
Values normalise(Context& context, const Tensor& weights, int axis, int shards, double wanted) {
  const std::ptrdiff_t length = weights.extent(axis) / shards;
  Values divisors;
  for (int shard = 0; shard < shards; ++shard) {
    const Tensor part = weights.slice(axis, shard * length, length);
    const double rms = std::sqrt(mean_square(context.to_floats(part)));
    kLdlqCheck.that(std::isfinite(rms), "W is not finite");
    divisors.insert(divisors.end(), length, static_cast<float>(rms / wanted));
    map(context, MapOp::kMultiply,
        {part, context.from_floats(kF32, {1}, {rms > 0 ? 1 / divisors.back() : 1})}, {part});
  }
  return divisors;
}

}  // namespace

std::vector<double> cholesky_factor(const Values& hessian, std::ptrdiff_t n) {
  std::vector<double> lower(hessian.size());
  for (std::ptrdiff_t i = 0; i < n; ++i) {
    for (std::ptrdiff_t j = 0; j <= i; ++j) {
      const double rest =
          hessian[i * n + j] - std::inner_product(&lower[i * n], &lower[i * n + j], &lower[j * n], 0.0);
      kLdlqCheck.that(i != j || rest > 0, "H is not positive definite");
      lower[i * n + j] = i == j ? std::sqrt(rest) : rest / lower[j * n + j];
    }
  }
  return lower;
}

Tensor ldlq(Context& context, const Tensor& weights, const Tensor& hessian, int block,
            const BlockQuantiser& quantise) {
  check_problem(weights, hessian);
  const std::ptrdiff_t n = weights.extent(1);
  kLdlqCheck.that(block > 0 && n % block == 0, "the blocks do not divide the columns");
  const Tensor factor = context.upload(kF32, {n, n}, block_factor(context.to_floats(hessian), n, block));
  Tensor quantised = context.empty(kF32, weights.shape);
  const Tensor errors = context.empty(kF32, weights.shape);
  for (std::ptrdiff_t first = n - block; first >= 0; first -= block) {
    const std::ptrdiff_t next = first + block;
    const Tensor own = weights.slice(1, first, block);
    const Tensor targets = next == n ? contiguous(context, own)
                                     : addmm(context, own, errors.slice(1, next, n - next),
                                             factor.slice(0, next, n - next).slice(1, first, block));
    const Tensor result = quantise(targets, static_cast<int>(first / block));
    kLdlqCheck.matches("a quantised block", result, kF32, own.shape);
    copy(context, result, quantised.slice(1, first, block));
    subtract(context, own, result, errors.slice(1, first, block));
  }
  return quantised;
}

double proxy_loss(Context& context, const Tensor& weights, const Tensor& quantised, const Tensor& hessian) {
  check_problem(weights, hessian);
  kLdlqCheck.matches("the quantised W", quantised, kF32, weights.shape);
  const Tensor errors = context.empty(kF32, weights.shape);
  subtract(context, weights, quantised, errors);
  const Values left = context.to_floats(mm(context, errors, hessian));
  const Values right = context.to_floats(errors);
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

Tensor find_strings(Context& context, const TrellisLayout& layout, const Tensor& table, const Tensor& weights,
                    const Tensor& hessian) {
  check_layout(layout);
  kLdlqCheck.matches("W", weights, kF32, {layout.rows, layout.columns});
  const Tensor codebook = trellis_codebook(context, layout.code, table);
  const int down = layout.rows / layout.tile_rows;
  const TrellisLayout sequences{layout.code, down, layout.tile_size(), 1, layout.tile_size()};
  const Tensor states = context.empty(kI16, {down, layout.tiles_across(), layout.steps()});
  const BlockQuantiser search = [&](const Tensor& targets, int index) {
    const Tensor ordered = contiguous(context, in_string_order(layout, targets));
    const Tensor paths =
        search_trellis(context, layout.code, codebook, ordered.reshaped({down, layout.tile_size()}));
    copy(context, paths.split(1, 1), states.slice(1, index, 1));
    Tensor values = context.empty(kF32, targets.shape);
    copy(context, decode_trellis(context, {sequences, {}, table, paths}).reshaped(ordered.shape),
         in_string_order(layout, values));
    return values;
  };
  if (hessian.present()) {
    ldlq(context, weights, hessian, layout.tile_columns, search);
  } else {
    for (int index = 0; index < layout.tiles_across(); ++index)
      search(weights.slice(1, row_offset(index, layout.tile_columns), layout.tile_columns), index);
  }
  return pack_trellis(context, layout, states.reshaped({layout.tiles(), layout.steps()}));
}

QuantizedWeights quantise_linear(Context& context, const TrellisLayout& layout, const Tensor& weights,
                                 const Tensor& hessian, const QuantiseOptions& options) {
  check_layout(layout);
  check_problem(weights, hessian);
  kLdlqCheck.shape("W", weights, {layout.rows, layout.columns});
  kLdlqCheck.that(options.codebook_share > 0 && options.damping >= 0,
                  "the share must be positive, and the damping not negative");
  const std::ptrdiff_t n = layout.columns;
  const Sharding& sharding = options.sharding;
  const Hadamard inputs(context, layout.columns, sharding.shards_of(Sharded::kInputs));
  const Hadamard outputs(context, layout.rows, sharding.shards_of(Sharded::kOutputs));
  std::mt19937_64 engine(options.seed);
  const auto random_signs = [&](int count) {
    Values signs(count);
    for (float& sign : signs) sign = engine() % 2 == 0 ? 1 : -1;
    return context.upload(kF32, {count}, signs);
  };
  QuantizedWeights result{
      {layout, {}, options.table.present() ? options.table : initial_table(context, layout.code)},
      random_signs(layout.columns),
      random_signs(layout.rows),
      {},
      sharding};
  // U_rows^T diag(row signs) M diag(SU) U_n.
  const auto rotate = [&](const Tensor& matrix, const Hadamard& rows, const Tensor& row_signs) {
    const Tensor half = inputs.apply(context, matrix, {.transposed = true, .before = result.su});
    return rows.apply(context, half.transposed(), {.transposed = true, .before = row_signs}).transposed();
  };

  const Tensor rotated = rotate(weights, outputs, result.sv);
  const bool by_inputs = sharding.side == Sharded::kInputs;
  const double wanted =
      options.codebook_share *
      std::sqrt(mean_square(context.to_floats(trellis_codebook(context, layout.code, result.matrix.table))));
  Values divisors = normalise(context, rotated, by_inputs ? 1 : 0,
                              sharding.side == Sharded::kNeither ? 1 : sharding.count, wanted);
  const Tensor& signs = by_inputs ? result.su : result.sv;

  Values damped = context.to_floats(hessian);
  double trace = 0;
  for (std::ptrdiff_t i = 0; i < n; ++i) trace += damped[i * n + i];
  for (std::ptrdiff_t i = 0; i < n; ++i)
    damped[i * n + i] += static_cast<float>(options.damping * trace / static_cast<double>(n));
  const Tensor curvature = rotate(context.upload(kF32, {n, n}, damped), inputs, result.su);
  map(context, MapOp::kMultiply, {signs, context.upload(kF32, signs.shape, divisors)}, {signs});
  if (by_inputs) {
    // An error in a shard's columns counts times its divisor. A shard of zeros must not make H singular.
    const float largest = *std::max_element(divisors.begin(), divisors.end());
    for (float& divisor : divisors) divisor = divisor > 0 ? std::max(divisor / largest, 1e-6F) : 1e-6F;
    const Tensor sizes = context.upload(kF32, {n}, divisors);
    for (const Tensor& side : {curvature, curvature.transposed()})
      map(context, MapOp::kMultiply, {side, sizes}, {side});
  }
  result.matrix.strings = find_strings(context, layout, result.matrix.table, rotated, curvature);
  return result;
}

}  // namespace nvc::ops
