#include "nn/layers/quantized_linear.h"

#include <bit>
#include <numeric>

#include "kernels/ops/gemm.h"
#include "nn/layers/initial_table.h"
#include "nn/layers/ldlq.h"
#include "tests/ops/support.h"

namespace nvc::test {
namespace {

using enum DecodeMode;

Values identity(std::ptrdiff_t size) {
  Values values(size * size);
  for (std::ptrdiff_t i = 0; i < size; ++i) values[i * size + i] = 1;
  return values;
}

Tensor rotation_matrix(Case& t, int size, int shards = 1) {
  return Hadamard(t.context, size, shards)
      .apply(t.context, t.tensor(kF32, {size, size}, identity(size)))
      .transposed();
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

QuantizedWeights random_layer(Case& t, const TrellisLayout& layout, Sharded side) {
  const Shape words = {layout.tiles(), layout.tile_words()};
  return {{layout, t.uniform(kI16, words, -32768, 32767),
           t.uniform(kF16, {1 << layout.code.table_bits, 2}, -1, 1)},
          t.uniform(kF32, {layout.columns}, -1, 1),
          t.uniform(kF32, {layout.rows}, -1, 1),
          t.uniform(kF32, {layout.rows}, -1, 1),
          {side, 4}};
}

// Inputs that share a few strong directions.
Tensor correlated_hessian(Case& t, int size) {
  const Tensor directions = t.tensor(kF32, {size, 4}, t.gaussians(row_offset(size, 4)));
  return addmm(t.context, t.tensor(kF32, {size, size}, identity(size)), directions, directions.transposed(),
               0.05F);
}

TEST(Hadamard, IsOrthogonalInEveryOrder) {
  on_every_backend([](Case& t) {
    for (const int size : {1, 2, 64, 96, 12, 20, 28, 36, 52, 60, 108, 116, 124, 140, 156, 172}) {
      SCOPED_TRACE(size);
      const Tensor u = rotation_matrix(t, size);
      for (const float entry : t.read(u)) ASSERT_NEAR(entry * entry * size, 1, 1e-5);
      const Tensor back = Hadamard(t.context, size).apply(t.context, u.transposed(), {.transposed = true});
      EXPECT_TRUE(are_close(t.read(back), identity(size), 1e-5F));
      if (size <= 96) {
        EXPECT_TRUE(are_close(t.read(mm(t.context, u.transposed(), u)), identity(size), 1e-5F));
      }
    }
    const Values sylvester = t.read(rotation_matrix(t, 64));
    for (unsigned at = 0; at < sylvester.size(); ++at)
      ASSERT_EQ(sylvester[at], std::popcount(at / 64 & at % 64) % 2 == 0 ? 0.125F : -0.125F);
    EXPECT_REFUSED(Hadamard(t.context, 6), "6 is not a power of two times");
    EXPECT_REFUSED(Hadamard(t.context, 44), "44 is not");
    EXPECT_REFUSED(Hadamard(t.context, 16, 3), "the shards must divide");
  });
}

TEST(Hadamard, LongRowsAndShardsMatchTheReference) {
  on_every_backend([](Case& t) {
    for (const auto& [length, shards] : {std::pair{8192, 1}, {20 * 128, 2}, {96, 8}, {1 << 16, 1}}) {
      const auto vector = [&, size = length] { return t.uniform(kF32, {size}, -1, 1); };
      t.compare(Hadamard(t.context, length, shards)
                    .apply(t.context, t.uniform(kF16, {2, length}, -1, 1),
                           {true, vector(), vector(), vector(), 3, kF32}));
    }
  });
}

TEST(QuantizedLinear, GivesTheKnownValuesInEveryMode) {
  on_every_backend([](Case& t) {
    Values entries(16);
    std::iota(entries.begin(), entries.end(), 0);
    const QuantizedWeights weights{{{{4, 2, 1, 4, kLut}, 2, 4, 2, 4},
                                    t.context.upload(kI16, {1, 1}, std::vector<std::uint16_t>{0xB41E}),
                                    t.tensor(kF16, {16, 1}, entries)},
                                   t.tensor(kF32, {4}, {1, -1, 1, 1}),
                                   t.tensor(kF32, {2}, {1, -1})};
    for (const char* mode : {"eval", "train-recons", "train-fixW"}) {
      const QuantizedLinear layer(t.context, weights, {run_mode_named(mode), kF32});
      EXPECT_TRUE(
          are_close(t.read(layer.forward(t.tensor(kF32, {4}, {1, 2, 3, 4}))), {2.82843F, -39.59798F}, 1e-6F))
          << mode;
      EXPECT_REFUSED(layer.forward(t.context.zeros(kF32, {5})), "x has shape (5), not (4)");
    }
    EXPECT_REFUSED(run_mode_named("train"), "the mode must be");
    EXPECT_EQ(t.read(QuantizedWeights::make(t.context, weights.matrix.layout, true).bias), (Values{0, 0}));
  });
}

TEST(QuantizedLinear, EqualsTheDenseFormulaInEveryModeAndSharding) {
  on_every_backend([](Case& t) {
    for (const Sharded side : {Sharded::kNeither, Sharded::kInputs, Sharded::kOutputs}) {
      const QuantizedWeights weights = random_layer(t, {{}, 80, 96}, side);
      const Tensor x = t.uniform(kF16, {2, 3, 96}, -1, 1);
      const Tensor signed_x = t.context.empty(kF32, {6, 96});
      map(t.context, MapOp::kMultiply, {x, weights.su}, {signed_x.reshaped(x.shape)});
      const Tensor left = mm(t.context, rotation_matrix(t, 80, side == Sharded::kOutputs ? 4 : 1),
                             decode_trellis(t.context, weights.matrix));
      const Tensor dense =
          mm(t.context, left, rotation_matrix(t, 96, side == Sharded::kInputs ? 4 : 1).transposed());
      const Values expected = t.read(gemm(t.context, signed_x, dense.transposed(),
                                          {.column_scales = weights.sv, .column_bias = weights.bias}));
      for (const RunMode mode : {RunMode::kEval, RunMode::kTrainRecons, RunMode::kTrainFixW}) {
        for (const DType type : {kF16, kF32}) {
          const Tensor y =
              QuantizedLinear(t.context, weights, {mode, type}).forward(converted(t.context, x, type));
          EXPECT_EQ(y.shape, (Shape{2, 3, 80}));
          EXPECT_TRUE(are_close(t.read(y), expected, type == kF16 ? 3e-3F : 1e-5F));
        }
      }
    }
  });
}

// The output is linear in each parameter, so a gradient must predict a finite change exactly.
TEST(QuantizedLinear, GradientsPredictEachChange) {
  on_every_backend([](Case& t) {
    for (const RunMode mode : {RunMode::kEval, RunMode::kTrainRecons, RunMode::kTrainFixW}) {
      const QuantizedWeights weights =
          random_layer(t, {{16, 2, 2, 4, kQuantLutSym}, 48, 32}, Sharded::kNeither);
      const Tensor x = t.uniform(kF32, {3, 32}, -1, 1);
      const Tensor dy = t.uniform(kF32, {3, 48}, -1, 1);
      const QuantizedLinear layer(t.context, weights, {mode, kF32});
      const QuantizedLinear thrifty(t.context, weights, {mode, kF32, true});
      QuantizedLinear::Saved saved;
      const Values y = t.read(layer.forward(x, &saved));
      const QuantizedLinear::Gradients gradients = layer.backward(saved, dy);
      EXPECT_EQ(t.read(thrifty.forward(x, &saved)), y);
      EXPECT_FALSE(saved.unscaled.present());
      EXPECT_EQ(t.read(thrifty.backward(saved, dy).sv), t.read(gradients.sv));
      EXPECT_EQ(gradients.table.present(), mode != RunMode::kTrainFixW);

      for (const auto& [parameter, gradient] : {std::pair{x, gradients.x},
                                                {weights.su, gradients.su},
                                                {weights.sv, gradients.sv},
                                                {weights.bias, gradients.bias},
                                                {weights.matrix.table, gradients.table}}) {
        const Values before = t.read(parameter);
        copy(t.context, t.uniform(parameter.type, parameter.shape, -1, 1), parameter);
        const Values slope = gradient.present() ? t.read(gradient) : Values(before.size(), 0);
        EXPECT_NEAR(dot(t.read(layer.forward(x)), t.read(dy)) - dot(y, t.read(dy)),
                    dot(slope, t.read(parameter)) - dot(slope, before), 1e-3);
        copy(t.context, t.tensor(parameter.type, parameter.shape, before), parameter);
      }
    }
  });
}

TEST(QuantizedLinear, InitialTablesHaveTheirStatedValues) {
  on_every_backend([](Case& t) {
    EXPECT_TRUE(are_close(t.read(initial_table(t.context, {16, 2, 1, 2, kQuantLut})),
                          {-1.1503F, -0.3186F, 0.3186F, 1.1503F}, 5e-4F));
    EXPECT_TRUE(are_close(t.read(initial_table(t.context, {16, 2, 2, 1, kQuantLut})),
                          {0, 0, 0.9908F, 0.6362F}, 5e-4F));
    const Values centres = t.read(initial_table(t.context, {16, 2, 2, 6, kQuantLutSym}));
    EXPECT_NEAR(std::sqrt(dot(centres, centres) / 128), 0.9682, 0.01);
    const Values samples = t.read(initial_table(t.context, {12, 2, 1, 12, kLut}));
    EXPECT_NEAR(dot(samples, samples) / 4096, 1, 0.07);
  });
}

TEST(Ldlq, GivesTheKnownValues) {
  on_every_backend([](Case& t) {
    const Tensor weights = t.tensor(kF32, {1, 2}, {0.4F, 0.4F});
    const Tensor hessian = t.tensor(kF32, {2, 2}, {2, 1, 1, 2});
    const BlockQuantiser round = [&](const Tensor& targets, int) {
      return converted(t.context, converted(t.context, targets, kI8), kF32);
    };
    const Tensor quantised = ldlq(t.context, weights, hessian, 1, round);
    EXPECT_EQ(t.read(quantised), (Values{1, 0}));
    EXPECT_NEAR(proxy_loss(t.context, weights, quantised, hessian), 0.56, 1e-6);
    EXPECT_REFUSED(ldlq(t.context, weights, t.tensor(kF32, {2, 2}, {1, 2, 2, 1}), 1, round),
                   "not positive definite");
    EXPECT_REFUSED(ldlq(t.context, weights, hessian, 3, round), "do not divide");
  });
}

TEST(Ldlq, BeatsPlainSearchOnCorrelatedInputs) {
  on_every_backend([](Case& t) {
    for (const TrellisOrder order : {TrellisOrder::kRowMajor, TrellisOrder::kFragments}) {
      const TrellisLayout layout{{8, 2, 1, 0, k1Mad}, 32, 96, 16, 16, order};
      const Tensor weights = t.tensor(kF32, {32, 96}, t.gaussians(32 * 96));
      const Tensor hessian = correlated_hessian(t, 96);
      const auto loss = [&](const Tensor& guide) {
        const Tensor strings = find_strings(t.context, layout, {}, weights, guide);
        t.compare(strings);
        return proxy_loss(t.context, weights, decode_trellis(t.context, {layout, strings}), hessian);
      };
      EXPECT_LT(loss(hessian), 0.5 * loss({}));
    }
  });
}

TEST(Ldlq, AQuantisedLayerFollowsTheOriginalInEverySharding) {
  on_every_backend([](Case& t) {
    for (const Sharded side : {Sharded::kNeither, Sharded::kInputs, Sharded::kOutputs}) {
      Values values = t.gaussians(32 * 48);
      // Outliers, and halves of unequal size.
      for (std::size_t at = 0; at < values.size(); ++at)
        values[at] *= (at % 97 == 0 ? 10 : 1) * (at % 48 < 24 ? 3 : 1) * (at < 16 * 48 ? 2 : 1);
      const Tensor weights = t.tensor(kF32, {32, 48}, values);
      const Tensor hessian = correlated_hessian(t, 48);
      const QuantizedWeights quantised = quantise_linear(t.context, {{10, 3, 1, 6, kQuantLut}, 32, 48},
                                                         weights, hessian, {.sharding = {side, 2}});
      const Tensor learnt = QuantizedLinear(t.context, quantised, {.type = kF32})
                                .forward(t.tensor(kF32, {48, 48}, identity(48)))
                                .transposed();
      EXPECT_LT(proxy_loss(t.context, weights, learnt, hessian),
                0.02 * proxy_loss(t.context, weights, t.context.zeros(kF32, weights.shape), hessian));
    }
  });
}

}  // namespace
}  // namespace nvc::test
