#include "kernels/ops/sparse.h"

#include "tests/ops/support.h"

namespace nvc::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

// Each group of four loses two or three values.
Values pruned(Random& random, Values values) {
  for (std::size_t group = 0; group < values.size(); group += 4) {
    const int first = random.between(0, 3);
    const int second = random.between(0, 3);
    for (int i = 0; i < 4; ++i) values[group + i] = i == first || i == second ? values[group + i] : 0;
  }
  return values;
}

TEST(Sparse, GivesTheKnownValues) {
  on_every_backend([](Case& t) {
    for (const DType type : {kF16, kBf16, kI8, kF8}) {
      const Compressed a =
          compress(t.context, t.tensor(type, {1, 16}, {0, 5, 0, -3, 7, 2, 0, 0, 0, 0, 1, 4, 6, 0, 0, -8}));
      EXPECT_EQ(t.read(a.values), (Values{5, -3, 7, 2, 1, 4, 6, -8}));
      EXPECT_EQ(t.context.download<std::uint8_t>(a.metadata), (Bytes{0x4D, 0xCE}));
      const Tensor b = t.tensor(type, {16, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});
      EXPECT_EQ(t.read(gemm_sp(t.context, a.values, a.metadata, b)), Values{54});
      const Tensor word = t.context.upload(kI16, {1, 1}, std::vector<std::uint16_t>{0xCE4D});
      EXPECT_EQ(t.read(gemm_sp(t.context, a.values, word, b)), Values{54});
    }
  });
}

TEST(Sparse, CompressesEveryPatternOrRefusesIt) {
  on_every_backend([](Case& t) {
    constexpr int kNibbles[16] = {4, 4, 4, 4, 8, 8, 9, 0, 12, 12, 13, 0, 14, 0, 0, 0};
    for (int pattern = 0; pattern < 16; ++pattern) {
      Values row(4, -0.0F);
      for (int i = 0; i < 4; ++i) row[i] = (pattern >> i) % 2 == 1 ? 1 : row[i];
      const auto nibble = [&] {
        return t.context.download<std::uint8_t>(
                   compress(t.context, t.tensor(kF16, {1, 4}, row)).metadata)[0] %
               16;
      };
      if (kNibbles[pattern] == 0) {
        EXPECT_REFUSED(nibble(), "more than two non-zeros");
      } else {
        EXPECT_EQ(nibble(), kNibbles[pattern]) << pattern;
      }
    }
  });
}

TEST(Sparse, EqualsTheDenseProductInEveryTypeAndTranspose) {
  on_every_backend(2, [](Case& t) {
    for (int choice = 0; choice < 16; ++choice) {
      const DType type = std::array{kI8, kF16, kBf16, kF8}[choice / 4];
      const bool trans_a = choice % 2 == 1;
      const bool trans_b = choice / 2 % 2 == 1;
      const int m = t.random.pick({1, 17, 140});
      const int n = t.random.pick({3, 40, 136});
      const int k = t.random.pick({4, 36, 128, 268});
      SCOPED_TRACE(std::string(name_of(type)) + describe({m, n, k, choice % 4}));
      // Small integers sum exactly in any order.
      const int peak = type == kI8 ? 127 : 2;
      const Tensor a = t.awkward(
          type, {m, k}, pruned(t.random, t.random.integers<float>(row_offset(m, k), -peak - 1, peak)));
      const Tensor b = t.awkward(type, trans_b ? Shape{n, k} : Shape{k, n},
                                 t.random.integers<float>(row_offset(n, k), -peak - 1, peak));
      const auto [values, metadata] = compress(t.context, a);
      t.compare(values);
      t.compare(metadata);
      const GemmOptions options{.out = t.guarded(type == kI8 ? kI32 : kF32, {m, n})};
      const Tensor product = gemm_sp(t.context, trans_a ? contiguous(t.context, values.transposed()) : values,
                                     metadata, b, trans_a, trans_b, options);
      t.compare(product);
      EXPECT_TRUE(are_close(t.read(product), t.read(gemm(t.context, a, trans_b ? b.transposed() : b,
                                                         {.out_type = product.type}))));
    }
  });
}

TEST(Sparse, RealValuesAgreeInEveryTiling) {
  on_every_backend([](Case& t) {
    for (const DType type : {kI8, kF16, kF8}) {
      const float peak = type == kI8 ? 100 : 1;
      const auto [values, metadata] = compress(
          t.context, t.tensor(type, {300, 768}, pruned(t.random, t.random.reals(300 * 768, -peak, peak))));
      const SparseMatrix a(t.context, values, metadata);
      const Tensor b = t.uniform(type, {768, 40}, -peak, peak);
      const Tensor product = a.multiply(t.context, b, {.out_type = type == kI8 ? kI32 : kF16});
      // The fp8 instructions keep fewer bits of their sums.
      t.compare(product, type == kI8 ? 0 : (type == kF16 ? 1e-3F : 2e-2F));
      if (!t.context.device().is_gpu()) continue;
      for (const Tiling tiling : {Tiling{128, 1}, {128, 2}, {256, 1}, {256, 2}, {256, 4}}) {
        EXPECT_TRUE(are_close(t.read(a.multiply(t.context, b, {.out_type = product.type, .tiling = tiling})),
                              t.read(product)));
        if (type != kI8) continue;
        // A column-major output takes the general epilogue.
        const Tensor out = t.guarded(kI32, {40, 300}, true).transposed();
        EXPECT_TRUE(
            are_close(t.read(a.multiply(t.context, b, {.out = out, .tiling = tiling})), t.read(product)));
      }
    }
  });
}

TEST(Sparse, RefusesBadArguments) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    const Compressed a = compress(context, context.zeros(kF16, {2, 8}));
    const Tensor b = context.zeros(kF16, {8, 3});
    EXPECT_REFUSED(compress(context, context.zeros(kF32, {2, 8})), "A is fp32");
    EXPECT_REFUSED(compress(context, context.zeros(kF16, {2, 6})), "multiple of 4");
    EXPECT_REFUSED(gemm_sp(context, a.values, context.zeros(kU8, {2, 1}), b), "a nibble other than");
    EXPECT_REFUSED(gemm_sp(context, a.values, context.zeros(kU8, {2, 2}), b), "the metadata has shape");
    EXPECT_REFUSED(gemm_sp(context, a.values, a.metadata, b, false, true), "B has shape (3, 8)");
    EXPECT_REFUSED(gemm_sp(context, a.values, a.metadata, context.zeros(kI8, {8, 3})), "B is int8");
  });
}

}  // namespace
}  // namespace nvc::test
