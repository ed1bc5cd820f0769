#include <cmath>

#include "tests/ops/support.h"

namespace nvc::test {
namespace {

TEST(Elements, EveryNarrowFloatRoundTripsAndTiesGoToEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    ASSERT_EQ(to_f16(from_f16(bits)), bits);
    ASSERT_EQ(to_f16(-(from_f16(bits) + from_f16(bits + 1)) / 2), 0x8000 + bits + bits % 2);
  }
  for (std::uint8_t bits = 0; bits < 0x7E; ++bits) {
    ASSERT_EQ(to_f8(from_f8(bits)), bits);
    ASSERT_EQ(to_f8((from_f8(bits) + from_f8(bits + 1)) / 2), bits + bits % 2);
  }
  EXPECT_EQ(from_f16(1), 0x1p-24F);
  EXPECT_EQ(from_f16(to_f16(65520)), INFINITY);
  EXPECT_EQ(from_f8(1), 0x1p-9F);
  EXPECT_EQ(from_f8(to_f8(-1e9F)), -448);
  EXPECT_TRUE(std::isnan(from_f16(to_f16(NAN))) && std::isnan(from_f8(to_f8(NAN))));
}

TEST(Elements, ActivationsFollowTheirDefinitions) {
  EXPECT_NEAR(weighted_silu(1.0F), 0.982014, 1e-6);
  EXPECT_NEAR(weighted_silu(-0.5F), -0.059601, 1e-6);
  for (int step = -3000; step <= 3000; ++step) {
    const float x = static_cast<float>(step) / 100;
    ASSERT_NEAR(exponential(x) / std::exp(double{x}), 1, 2.4e-7) << x;
    ASSERT_NEAR(gelu(x), x * std::erfc(-x / std::sqrt(2.0)) / 2, 4e-7 * std::abs(x)) << x;
  }
}

TEST(Tensor, ConvertsBetweenAllTypesAsTheReferenceDoes) {
  on_every_backend([](Case& t) {
    Values values = t.random.reals(61, -300, 300);
    values.insert(values.begin(), {0.5F, 1.5F, -2.5F, 1e-7F, 3e-5F, 1e-39F, 70000, -INFINITY});
    for (const DType from : {kU8, kI8, kF8, kI16, kF16, kBf16, kF32}) {
      for (const DType to : {kBool, kU8, kI8, kF8, kI16, kF16, kBf16, kF32}) {
        const Tensor source = t.awkward(from, {3, 23}, values);
        t.compare(converted(t.context, source, to));
        t.compare(converted(t.context, source.transposed().flipped(0), to));
      }
    }
  });
}

TEST(Tensor, CopiesKeepEveryBit) {
  on_every_backend([](Case& t) {
    std::vector<std::int32_t> words(40, 0x7F800001);
    words[1] = 1;
    const Tensor source = t.context.upload(kI32, {40}, words);
    const Tensor target = t.guarded(kI32, {40});
    copy(t.context, source, target);
    EXPECT_EQ(t.context.download<std::int32_t>(target), words);
  });
}

TEST(Tensor, ReusesOnlyMemoryThatWasDropped) {
  on_every_backend([](Case& t) {
    const Tensor view = t.context.empty(kF32, {1000}).slice(0, 0, 1);
    const void* dropped = t.context.empty(kF32, {1000}).data;
    EXPECT_NE(dropped, view.data);
    EXPECT_EQ(t.context.empty(kF32, {999}).data, dropped);
  });
}

TEST(Tensor, RefusesImpossibleViews) {
  const Tensor tensor = Tensor::over(nullptr, kF32, {2, 3});
  EXPECT_REFUSED(tensor.slice(1, 2, 2), "has no 2 entries from 2 on axis 1");
  EXPECT_REFUSED(tensor.extent(2), "has no axis 2");
  EXPECT_REFUSED(tensor.transposed().reshaped({6}), "cannot be viewed as (6)");
  EXPECT_REFUSED(tensor.broadcast({2, 4}), "cannot be repeated");
  EXPECT_REFUSED(tensor.permuted({0, 0}), "each axis named once");
  EXPECT_REFUSED(tensor.split(1, 2), "cannot split");
  EXPECT_REFUSED(Tensor::over(nullptr, kU8, {1 << 20, 1 << 20}), "more than");
  EXPECT_REFUSED(Tensor::over(nullptr, kU8, {-1}), "negative");
}

}  // namespace
}  // namespace nvc::test
