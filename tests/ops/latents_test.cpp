#include "kernels/ops/latents.h"

#include <cmath>

#include "tests/ops/support.h"

namespace nvc::test {
namespace {

TEST(LatentOps, RoundTiesToEvenAndClamp) {
  on_every_backend([](Case& t) {
    for (const DType type : {kF16, kF32}) {
      const Rounded rounded = round_and_to_int8(
          t.context, t.tensor(type, {7}, {0.5F, 1.5F, 2.5F, -200, -0.5F, 127.5F, INFINITY}));
      EXPECT_EQ(t.read(rounded.values), (Values{0, 2, 2, -128, 0, 127, 127}));
      EXPECT_EQ(t.context.download<std::int8_t>(rounded.int8),
                (std::vector<std::int8_t>{0, 2, 2, -128, 0, 127, 127}));
    }
  });
}

TEST(LatentOps, DivideByTheClampedStepAndLeaveTheInputs) {
  on_every_backend([](Case& t) {
    const Tensor q = t.tensor(kF32, {3}, {0.1F, 3, 2});
    const Tensor y = t.tensor(kF32, {3}, {3, 1, 5});
    const Divided divided = clamp_reciprocal_with_quant(t.context, q, y, 0.5F);
    EXPECT_EQ(t.read(divided.step), (Values{0.5F, 3, 2}));
    EXPECT_EQ(t.read(divided.quotient), (Values{6, 1.0F / 3, 2.5F}));
    EXPECT_EQ(t.read(add_and_multiply(t.context, y, y, divided.step)), (Values{3, 6, 20}));
    EXPECT_EQ(t.read(q), (Values{0.1F, 3, 2}));
  });
}

TEST(LatentOps, MaskingGivesTheKnownValues) {
  on_every_backend([](Case& t) {
    for (const DType type : {kF16, kF32}) {
      const auto process = [&](std::optional<float> threshold) {
        return process_with_mask(
            t.context, t.tensor(type, {4}, {2.75F, -1.25F, 300, 5}), t.tensor(type, {4}, {1, 0.1F, 2, 1}),
            t.tensor(type, {4}, {0.25F, 0.25F, 0, 1}), t.tensor(type, {4}, {1, 1, 1, 0}), threshold);
      };
      const MaskedPass pass = process(0.12F);
      EXPECT_EQ(t.read(pass.residuals), (Values{2.5F, -1.5F, 300, 0}));
      EXPECT_EQ(t.read(pass.symbols), (Values{2, 0, 127, 0}));
      EXPECT_EQ(t.read(pass.reconstruction), (Values{2.25F, 0.25F, 127, 0}));
      EXPECT_TRUE(are_close(t.read(pass.scales), {1, 0.1F, 2, 0}, 1e-4F));
      EXPECT_EQ(t.read(process({}).symbols), (Values{2, -2, 127, 0}));
    }
  });
}

TEST(LatentOps, MasksFollowThePhases) {
  on_every_backend([](Case& t) {
    EXPECT_EQ(t.read(pass_mask(t.context, kF16, {1, 2, 2, 3}, 2, 1)),
              (Values{0, 1, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0}));
    EXPECT_EQ(t.read(pass_mask(t.context, kF32, {1, 4, 2, 2}, 4, 1)),
              (Values{0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0}));
  });
}

TEST(LatentOps, RestoringEqualsTheEncodersResultAndPassesCoverAllOnce) {
  on_every_backend(4, [](Case& t) {
    Context& context = t.context;
    const DType type = t.random.pick({kF16, kF32});
    const Shape shape = {2, 8, t.random.between(1, 5), t.random.between(1, 19)};
    const Tensor y = t.uniform(type, shape, -9, 9);
    const Tensor means = t.uniform(type, shape, -3, 3);
    const Tensor scales = t.uniform(type, shape, 0, 1);
    for (const int passes : {2, 4}) {
      const Tensor covered = context.zeros(type, shape);
      for (int index = 0; index < passes; ++index) {
        const Tensor mask = pass_mask(context, type, shape, passes, index);
        map(context, MapOp::kAdd, {covered, mask}, {covered});
        const MaskedPass pass = process_with_mask(context, y, scales, means, mask, 0.12F);
        const Tensor halved = combine_for_reading_2x(context, pass.symbols, mask);
        const Tensor ones = t.tensor(type, {1}, {1}).broadcast(halved.shape);
        const Tensor restored =
            passes == 2 ? restore_y_2x(context, halved, means, mask)
                        : restore_y_4x(context, combine_for_reading_2x(context, halved, ones), means, mask);
        EXPECT_EQ(t.read(restored), t.read(pass.reconstruction));
        t.compare(restored);
      }
      EXPECT_EQ(t.read(covered), Values(covered.size(), 1));
    }
  });
}

TEST(LatentOps, CombineInPlaceAndConcatenate) {
  on_every_backend([](Case& t) {
    const Tensor x = t.tensor(kF16, {2, 2, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
    const Tensor mask = pass_mask(t.context, kF16, x.shape, 2, 0);
    const Tensor combined = combine_for_reading_2x(t.context, x, mask, true);
    EXPECT_EQ(t.read(combined), (Values{1, 4, 5, 8}));
    EXPECT_EQ(t.read(x), (Values{1, 4, 3, 4, 5, 8, 7, 8}));
    const auto [own, all] = restore_y_2x_with_cat_after(t.context, combined, x, mask,
                                                        t.tensor(kF16, {2, 1, 1, 2}, {-1, -2, -3, -4}));
    EXPECT_EQ(t.read(own), (Values{2, 0, 0, 8, 10, 0, 0, 16}));
    EXPECT_EQ(t.read(all), (Values{2, 0, 0, 8, -1, -2, 10, 0, 0, 16, -3, -4}));
  });
}

TEST(LatentOps, IndexesGiveTheKnownValues) {
  on_every_backend([](Case& t) {
    for (const ScaleLevels& levels : {ScaleLevels{}, ScaleLevels{0.11, 16, -2.2072749132, 25.5027063586}}) {
      const ScaleTable table(t.context, levels);
      const Tensor scales = t.tensor(kF32, {6}, {0.05F, 0.12F, 0.5F, 1, 4, 16});
      const Tensor symbols = t.tensor(kF32, {6}, {1, 1, 127, -3, -128, 0});
      EXPECT_EQ(t.read(build_index_dec(t.context, scales, table).levels), (Values{0, 2, 38, 56, 91, 127}));
      EXPECT_FALSE(build_index_dec(t.context, scales, table).keep.present());
      EXPECT_EQ(t.read(build_index_dec(t.context, scales, table, 0.12F).keep), (Values{0, 0, 1, 1, 1, 1}));
      // It is the clamped scale that is compared.
      for (const float skip : {0.1F, 0.0F, -1.0F})
        EXPECT_EQ(t.read(build_index_dec(t.context, scales, table, skip).keep), Values(6, 1));
      EXPECT_EQ(t.read(build_index_enc(t.context, symbols, scales, table)),
                (Values{256, 258, 32550, -712, -32677, 127}));
      EXPECT_EQ(t.read(build_index_enc(t.context, symbols, scales, table, 0.12F)),
                (Values{32550, -712, -32677, 127}));
      EXPECT_EQ(build_index_enc(t.context, symbols, scales, table, 20).shape, Shape{0});
    }
  });
}

TEST(LatentOps, EveryFp16ScaleHasTheLevelOfItsExactLogarithm) {
  Values scales;
  Values expected;
  for (int bits = 0; bits <= 0x7C00; ++bits) {
    scales.push_back(from_f16(bits));
    const double level =
        127 * std::log(std::clamp<double>(scales.back(), 0.11, 16) / 0.11) / std::log(16 / 0.11);
    expected.push_back(static_cast<float>(std::floor(level + 1e-9)));
  }
  on_every_backend([&](Case& t) {
    const ScaleTable table(t.context);
    EXPECT_TRUE(are_close(
        t.read(build_index_dec(t.context, t.tensor(kF16, {std::ssize(scales)}, scales), table).levels),
        expected));
  });
}

TEST(LatentOps, OddSizesAndUnalignedSlicesMatchTheReference) {
  on_every_backend(20, [](Case& t) {
    Context& context = t.context;
    const DType type = t.random.pick({kF16, kF32});
    const Shape shape = {t.random.between(1, 2), 4, t.random.pick({1, 3, 17}),
                         t.random.pick({1, 7, 64, 601})};
    const bool whole = t.random.one_in(2);
    const auto input = [&](float low, float high) {
      const Tensor slice = t.uniform(type, shape, low, high);
      return whole ? contiguous(context, slice) : slice;
    };
    const Tensor y = input(-200, 200);
    const Tensor q = input(0, 2);
    const Tensor means = input(-2, 2);
    const Tensor mask = pass_mask(context, type, shape, 2, 0);
    const ScaleTable table(context);
    const Rounded rounded = round_and_to_int8(context, y);
    const MaskedPass pass = process_with_mask(context, y, q, means, mask, 0.5F);
    const ScaleIndexes indexes = build_index_dec(context, q, table, 0.5F);
    for (const Tensor& result :
         {rounded.values, rounded.int8, pass.residuals, pass.symbols, pass.reconstruction, pass.scales,
          indexes.levels, indexes.keep, clamp_reciprocal_with_quant(context, q, y, 0.3F).quotient,
          add_and_multiply(context, y, means, q), build_index_enc(context, pass.symbols, q, table),
          build_index_enc(context, rounded.int8, q, table, 0.5F),
          combine_for_reading_2x(context, y, mask, true)}) {
      t.compare(result);
    }
  });
}

TEST(LatentOps, SkippingKeepsTheOrderOverManyChunks) {
  on_every_backend([](Case& t) {
    const ScaleTable table(t.context);
    const Tensor scales = t.uniform(kF16, {700'001}, 0, 1);
    const Tensor symbols = t.uniform(kI8, scales.shape, -128, 127);
    const Values all = t.read(build_index_enc(t.context, symbols, scales, table));
    const Values keep = t.read(build_index_dec(t.context, scales, table, 0.3F).keep);
    Values expected;
    for (std::size_t at = 0; at < all.size(); ++at) {
      if (keep[at] != 0) expected.push_back(all[at]);
    }
    EXPECT_TRUE(are_close(t.read(build_index_enc(t.context, symbols, scales, table, 0.3F)), expected));
  });
}

TEST(LatentOps, RefuseBadArguments) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    const Tensor three = context.zeros(kF16, {1, 3, 2, 2});
    const Tensor four = context.zeros(kF16, {1, 4, 2, 2});
    EXPECT_REFUSED(round_and_to_int8(context, context.zeros(kI8, {2})),
                   "round_and_to_int8: z is int8, not fp16 or fp32");
    EXPECT_REFUSED(add_and_multiply(context, three, three, four),
                   "q has shape (1, 4, 2, 2), not (1, 3, 2, 2)");
    EXPECT_REFUSED(combine_for_reading_2x(context, three, three), "even number of channels");
    EXPECT_REFUSED(restore_y_4x(context, three, four, four), "y has shape");
    EXPECT_REFUSED(
        restore_y_2x_with_cat_after(context, four.slice(1, 0, 2), four, four, three.slice(2, 0, 1)),
        "the extra tensor has shape");
    EXPECT_REFUSED(pass_mask(context, kF16, three.shape, 2, 0), "channels that the passes divide");
    EXPECT_REFUSED(ScaleTable(context, {.recip = 100}), "more than 256");
    EXPECT_REFUSED(ScaleTable(context, {.min = 0.2}), "not the logarithm of min");
  });
}

}  // namespace
}  // namespace nvc::test
