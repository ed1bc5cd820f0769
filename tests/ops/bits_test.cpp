#include "kernels/ops/bits.h"

#include "tests/ops/support.h"

namespace nvc::test {
namespace {

TEST(Bits, GiveTheKnownValues) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    const Tensor six = t.tensor(kU8, {}, {6});
    EXPECT_EQ(t.read(to_binary(context, six, 3)), (Values{1, 1, 0}));
    EXPECT_EQ(t.read(to_binary(context, six, 3, false)), (Values{0, 1, 1}));
    EXPECT_EQ(t.read(pack_integer_tensors(context, t.tensor(kU8, {2, 2}, {1, 2, 3, 15}), 4)), Values{-3295});
    const Tensor twice = t.tensor(kU8, {8}, {0, 1, 2, 3, 4, 5, 6, 7}).broadcast({2, 8});
    EXPECT_EQ(context.download<std::uint16_t>(pack_integer_tensors(context, twice, 3)),
              (std::vector<std::uint16_t>{0xC688, 0x88FA, 0xFAC6}));
    const PackedBools packed =
        pack_bools_into_integers(context, t.tensor(kBool, {10}, {1, 0, 1, 1, 0, 0, 0, 0, 1, 1}), kU8);
    EXPECT_EQ(t.read(packed.words), (Values{0x0D, 0x03}));
    EXPECT_EQ(packed.padding, 6);
    Values sign_only(16, 0);
    sign_only.back() = 1;
    EXPECT_EQ(t.read(unpack_integers_into_bools(context, t.tensor(kI16, {1}, {-32768}), 0)), sign_only);
  });
}

TEST(Bits, EveryWidthAndWordRoundTrips) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    for (int bits = 1; bits <= 8; ++bits) {
      const auto random_values = [&](const Shape& shape, DType type, int most) {
        return t.awkward(type, shape, t.random.integers<float>(count_elements(shape), 0, most));
      };
      const Tensor ragged = random_values({3, t.random.between(1, 70)}, kU8, (1 << bits) - 1);
      for (const bool legacy : {false, true}) {
        const Tensor binary = to_binary(context, ragged, bits, legacy);
        EXPECT_EQ(binary.shape, (Shape{3, ragged.extent(1), bits}));
        EXPECT_EQ(t.read(from_binary(context, binary, bits, legacy)), t.read(ragged));
        t.compare(binary);
      }
      for (const DType word : {kU8, kI16, kI32}) {
        const Tensor whole = random_values({bits == 3 && word == kI16 ? 1 << 18 : 96}, kU8, (1 << bits) - 1);
        const Tensor words = pack_integer_tensors(context, whole, bits, word);
        EXPECT_EQ(t.read(unpack_integer_tensors(context, words, bits)), t.read(whole));
        t.compare(words);
        const Tensor bools = random_values({t.random.between(0, 200)}, kBool, 1);
        const PackedBools packed = pack_bools_into_integers(context, bools, word);
        EXPECT_EQ(packed.padding, -bools.size() & (8 * bytes_of(word) - 1));
        EXPECT_EQ(t.read(unpack_integers_into_bools(context, packed.words, packed.padding)), t.read(bools));
        t.compare(packed.words);
      }
    }
  });
}

TEST(Bits, RefuseBadArguments) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    Values one_too_large(160, 0);
    one_too_large[9] = 8;
    const Tensor values = t.tensor(kU8, {160}, one_too_large);
    EXPECT_REFUSED(to_binary(context, values, 3), "a value is above 7");
    EXPECT_REFUSED(pack_integer_tensors(context, values.slice(0, 0, 16), 3), "a value is above 7");
    EXPECT_REFUSED(to_binary(context, values, 9), "1 to 8 bits");
    EXPECT_REFUSED(from_binary(context, context.zeros(kBool, {4, 2}), 3), "the last axis");
    EXPECT_REFUSED(pack_bools_into_integers(context, values, kU8), "is uint8, not bool");
    EXPECT_REFUSED(pack_bools_into_integers(context, context.zeros(kBool, {4, 2}), kU8), "not rank 1");
    EXPECT_REFUSED(pack_bools_into_integers(context, context.zeros(kBool, {4}), kF32), "the word is fp32");
    EXPECT_REFUSED(unpack_integers_into_bools(context, values, 8), "the padding");
    EXPECT_REFUSED(unpack_integers_into_bools(context, values, -1), "the padding");
    EXPECT_REFUSED(pack_integer_tensors(context, values.slice(0, 0, 5), 4), "do not fill whole words");
    EXPECT_REFUSED(unpack_integer_tensors(context, values, 7), "do not hold whole values");
  });
}

}  // namespace
}  // namespace nvc::test
