#include "kernels/ops/gemm.h"

#include "tests/ops/support.h"

namespace nvc::test {
namespace {

const Values kA = {1, 2, 3, 4};
const Values kB = {5, -6, 7, 8};

// Small integers, whose sums are exact in any order. Half of the matrices are transposed views.
Tensor integer_matrix(Case& t, DType type, Shape shape) {
  const bool transposed = t.random.one_in(2);
  if (transposed) std::swap(shape.back(), shape[shape.size() - 2]);
  const int peak = type == kF8 ? 2 : 8;
  const auto values =
      t.random.integers<float>(count_elements(shape), type == kI8 ? -128 : -peak, type == kI8 ? 127 : peak);
  const Tensor matrix = t.awkward(type, shape, values);
  return transposed ? matrix.transposed() : matrix;
}

TEST(Gemm, MmGivesTheKnownValuesInThreeTypes) {
  on_every_backend([](Case& t) {
    for (const DType type : {kF16, kBf16, kF32}) {
      const Tensor out = t.guarded(type, {2, 2});
      EXPECT_EQ(mm(t.context, t.tensor(type, {2, 2}, kA), t.tensor(type, {2, 2}, kB), out).data, out.data);
      EXPECT_EQ(t.read(out), (Values{19, 10, 43, 14}));
    }
  });
}

TEST(Gemm, AddmmTakesAnyC) {
  on_every_backend([](Case& t) {
    const auto with = [&](const Tensor& c, float beta) {
      return t.read(addmm(t.context, c, t.tensor(kF16, {2, 2}, kA), t.tensor(kF16, {2, 2}, kB), beta, 2));
    };
    EXPECT_EQ(with({}, 3), (Values{38, 20, 86, 28}));
    EXPECT_EQ(with(t.tensor(kF16, {2}, {1, 2}), 3), (Values{41, 26, 89, 34}));
    EXPECT_EQ(with(t.tensor(kF16, {2, 2}, kA), -1), (Values{37, 18, 83, 24}));
    EXPECT_EQ(with(t.tensor(kF16, {2}, {NAN, NAN}), 0), (Values{38, 20, 86, 28}));
  });
}

TEST(Gemm, FusesThreeActivationsAndEitherBias) {
  on_every_backend([](Case& t) {
    const auto fused = [&](Activation activation, const Shape& bias, const Tensor& out = {}) {
      return t.read(fused_addmm_bias_col_act(t.context, t.tensor(kF32, {2, 2}, Values(4, 1)),
                                             t.tensor(kF32, {2, 2}, kA), t.tensor(kF32, {2, 2}, kB), 2, 0.5F,
                                             t.tensor(kF32, bias, {-12, -6}), activation, out));
    };
    EXPECT_EQ(fused(fused_activation(2), {1, 2}), (Values{-0.5F, 1, 11.5F, 3}));
    EXPECT_TRUE(are_close(fused(fused_activation("fused_bias_gelu"), {1, 2}),
                          {-0.154269F, 0.841345F, 11.5F, 2.995950F}, 1e-6F));
    EXPECT_EQ(fused(fused_activation(4), {1, 2}), (Values{0, 1, 11.5F, 3}));
    EXPECT_EQ(fused(fused_activation(2), {2, 1}, t.context.empty(kF32, {2, 2}).transposed()),
              (Values{-0.5F, -5, 17.5F, 3}));
    EXPECT_REFUSED(fused(fused_activation(2), {2, 1}), "the bias has shape (2, 1), not (1, 2)");
  });
}

TEST(Gemm, BmmTakesEveryFormatAndInt8Scales) {
  on_every_backend([](Case& t) {
    for (const std::string_view format : {"NN", "NT", "TN", "TT"}) {
      const auto stored = [&](DType type, const Values& values, char letter) {
        const Tensor matrix = t.tensor(type, {2, 2}, values).broadcast({2, 2, 2});
        return contiguous(t.context, letter == 'T' ? matrix.transposed() : matrix);
      };
      for (const DType type : {kF16, kBf16}) {
        EXPECT_EQ(t.read(bmm(t.context, stored(type, kA, format[1]), stored(type, kB, format[0]),
                             {.format = format})),
                  (Values{19, 10, 43, 14, 19, 10, 43, 14}));
        const BmmOptions options{2, format, t.tensor(kF32, {2}, {0.5F, 0.25F}),
                                 t.tensor(kF32, {2}, {1, 0.125F}), type};
        EXPECT_EQ(t.read(bmm(t.context, stored(kI8, kA, format[1]), stored(kI8, kB, format[0]), options)),
                  (Values{19, 1.25F, 21.5F, 0.875F, 19, 1.25F, 21.5F, 0.875F}));
      }
    }
  });
}

TEST(Gemm, RaggedShapesAndEveryEpilogueMatchTheReference) {
  on_every_backend(40, [](Case& t) {
    Random& random = t.random;
    const DType type = random.pick({kI8, kI8, kF16, kBf16, kF32, kF8});
    const int m = random.pick({1, 7, 33, 130});
    const int n = random.pick({1, 31, 64, 100, 288});
    const int k = random.pick({1, 19, 64, 144});
    const Tensor a = integer_matrix(t, type, random.one_in(2) ? Shape{m, k} : Shape{2, m, k});
    const Tensor b = integer_matrix(t, type, random.one_in(2) ? Shape{k, n} : Shape{2, k, n});
    const Tensor sums = gemm(t.context, a, b);
    SCOPED_TRACE(std::string(name_of(type)) + describe(a.shape) + describe(b.shape) + describe(b.strides));
    t.compare(sums);
    const auto maybe = [&](const Shape& shape) {
      return random.one_in(3) ? Tensor{} : t.uniform(random.pick({kF32, kF16}), shape, -1, 1);
    };
    t.compare(gemm(t.context, a, b,
                   {type == kI8 ? 1e-4F : 0.02F,
                    maybe({m}),
                    maybe({n}),
                    maybe({m}),
                    maybe({n}),
                    0.7F,
                    maybe(sums.shape),
                    static_cast<Activation>(random.between(0, 4)),
                    random.pick({1.0F, 30.0F}),
                    {},
                    t.guarded(random.pick({kF32, kF16, kBf16, kI8}), sums.shape)}));
  });
}

TEST(Gemm, AlignedLayersMatchTheReferenceInEveryOutputType) {
  on_every_backend(16, [](Case& t) {
    const DType type = t.random.pick({kI8, kF16});
    const Shape shape = {2, t.random.pick({5, 200}), t.random.pick({16, 144, 320})};
    const Tensor a = integer_matrix(t, type, {2, shape[1], 64});
    const Tensor b = integer_matrix(t, type, {64, shape[2]});
    const auto maybe = [&](int axis) {
      return t.random.one_in(2) ? Tensor{} : t.uniform(kF32, {shape[axis]}, -1, 1);
    };
    GemmOptions options{type == kI8 ? 1e-4F : 0.02F, maybe(1), maybe(2), maybe(1), maybe(2)};
    options.activation = t.random.pick({Activation::kIdentity, Activation::kRelu, Activation::kHardswish});
    options.output_scale = t.random.pick({1.0F, 40.0F});
    options.tiling.columns = t.random.pick({128, 256});
    for (const DType out : {kI8, kF16, kBf16, kF32}) {
      options.out = t.guarded(out, shape, true);
      t.compare(gemm(t.context, a, b, options));
    }
  });
}

TEST(Gemm, EveryTilingGivesTheSameSums) {
  on_every_backend([](Case& t) {
    const Tensor a = integer_matrix(t, kI8, {300, 1100});
    const Tensor b = integer_matrix(t, kI8, {1100, 272});
    const Tensor sums = gemm(t.context, a, b);
    t.compare(sums);
    if (!t.context.device().is_gpu()) return;
    for (const int columns : {128, 256}) {
      for (const int cluster : {1, 2, 4}) {
        const GemmOptions options{.out = t.guarded(kI32, sums.shape), .tiling = {columns, cluster}};
        EXPECT_TRUE(are_close(t.read(gemm(t.context, a, b, options)), t.read(sums)))
            << columns << ", " << cluster;
      }
    }
  });
}

TEST(Gemm, TakesMoreTilesThanAGpuHasBlocks) {
  on_every_backend([](Case& t) {
    t.compare(gemm(t.context, integer_matrix(t, kI8, {2, 1100, 16}), integer_matrix(t, kI8, {16, 2100})));
  });
}

TEST(Gemm, RealValuesAgreeWithinRounding) {
  on_every_backend([](Case& t) {
    for (const DType type : {kF16, kBf16, kF32}) {
      const Tensor a = t.uniform(type, {20, 700}, -1, 1);
      t.compare(gemm(t.context, a, t.uniform(type, {700, 72}, -1, 1), {.out_type = kF32}),
                type == kF32 ? 0 : 1e-4F);
    }
  });
}

TEST(Gemm, RefusesBadArguments) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    const Tensor square = context.zeros(kF16, {2, 2});
    const Tensor bytes = context.zeros(kI8, {1, 2, 2});
    EXPECT_REFUSED(mm(context, square, context.zeros(kF16, {3, 2})), "mm: cannot multiply (2, 2) by (3, 2)");
    EXPECT_REFUSED(mm(context, square, context.zeros(kF32, {2, 2})), "B is fp32, not fp16");
    EXPECT_REFUSED(mm(context, square.split(0, 1), square.split(0, 1)), "not rank 2");
    EXPECT_REFUSED(mm(context, square, {}), "B is missing");
    EXPECT_REFUSED(mm(context, square, square, context.zeros(kF16, {2}).broadcast({2, 2})),
                   "repeats its elements");
    EXPECT_REFUSED(addmm(context, context.zeros(kF16, {3}), square, square), "C has shape (3), not (2)");
    EXPECT_REFUSED(bmm(context, square, square), "not rank 3");
    EXPECT_REFUSED(bmm(context, bytes, bytes), "int8 needs an out_type");
    EXPECT_REFUSED(bmm(context, bytes, bytes, {.out_type = kF16}), "input_scales is missing");
    EXPECT_REFUSED(bmm(context, bytes, bytes, {.format = "XN"}), "the format must be");
    EXPECT_REFUSED(gemm(context, bytes, bytes, {.alpha = 2}), "only the bare sums");
    const Tensor deep = context.zeros(kI8, {1, kMaxInt8Depth + 1});
    EXPECT_REFUSED(gemm(context, deep, deep.transposed()), "could overflow");
    EXPECT_REFUSED(fused_activation(5), "no activation 5");
    EXPECT_REFUSED(fused_activation("tanh"), "the name must be");
  });
}

}  // namespace
}  // namespace nvc::test
