#include "kernels/ops/trellis.h"

#include <numeric>

#include "tests/ops/support.h"

namespace nvc::test {
namespace {

using Words = std::vector<std::uint16_t>;
using enum DecodeMode;

TrellisWeights random_weights(Case& t, const TrellisLayout& layout) {
  const Shape shape = {layout.tiles(), layout.tile_words()};
  TrellisWeights weights{
      layout,
      t.context.upload(kI16, shape, t.random.integers<std::uint16_t>(count_elements(shape), 0, 65535))};
  if (layout.code.has_table())
    weights.table = t.uniform(kF16, {1 << layout.code.table_bits, layout.code.vector_size}, -2, 2);
  return weights;
}

double squared_error(Case& t, const TrellisCode& code, const Values& targets, int tiles,
                     float code_scale = 1) {
  const int length = static_cast<int>(targets.size()) / tiles;
  Values scaled = targets;
  for (float& value : scaled) value *= code_scale;
  const TrellisLayout layout{code, tiles, length, 1, length};
  const Tensor states = search_trellis(t.context, code, trellis_codebook(t.context, code),
                                       t.tensor(kF32, {tiles, length}, scaled));
  // Through the strings, which hold only paths whose tails are tied.
  const Values decoded = t.read(decode_trellis(t.context, {layout, pack_trellis(t.context, layout, states)}));
  double total = 0;
  for (std::size_t at = 0; at < targets.size(); ++at)
    total += std::pow(decoded[at] / code_scale - targets[at], 2);
  return total;
}

TEST(Trellis, DecodesTheKnownValuesInSixModes) {
  on_every_backend([](Case& t) {
    const auto known_states = [&](const char* mode, int table_bits = 0) {
      // Each entry is its own index, modulo what fp16 holds.
      Values entries(1 << table_bits);
      for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = static_cast<float>(i % 2048);
      const Tensor table = t.tensor(kF16, {1 << table_bits, 1}, entries);
      const Tensor codebook =
          trellis_codebook(t.context, {16, 2, 1, table_bits, decode_mode_named(mode)}, table);
      t.compare(codebook);
      const Values all = t.read(codebook);
      return Values{all[0], all[1], all[0x1234], all[181]};
    };
    using testing::_;
    using testing::ElementsAre;
    constexpr float kDeviation = 147.800537109375F;
    EXPECT_THAT(known_states("1mad"), ElementsAre(-185 / kDeviation, -124 / kDeviation, 224 / kDeviation, _));
    EXPECT_THAT(known_states("2mad"), ElementsAre(-16 / kDeviation, -48 / kDeviation, -94 / kDeviation, _));
    EXPECT_THAT(known_states("3inst"), ElementsAre(0.76806640625F, -0.91943359375F, -2.19921875F, _));
    EXPECT_THAT(known_states("lut", 16), ElementsAre(0, 1, 0x234, 181));
    // 181 * 182 is 0x80AE.
    EXPECT_THAT(known_states("quantlut", 9), ElementsAre(0, 0, 217, 257));
    EXPECT_THAT(known_states("quantlut_sym", 9), ElementsAre(0, 0, 435, -2));
  });
}

TEST(Trellis, PacksAndSearchesTheKnownWords) {
  on_every_backend([](Case& t) {
    const TrellisLayout layout{{4, 2, 1, 0, k1Mad}, 2, 4, 2, 4};
    const Tensor states = unpack_trellis(t.context, layout, t.context.upload(kI16, {1, 1}, Words{0xB41E}));
    EXPECT_EQ(t.read(states), (Values{11, 13, 4, 0, 1, 7, 14, 10}));
    EXPECT_EQ(t.context.download<std::uint16_t>(pack_trellis(t.context, layout, states)), Words{0xB41E});
    const Values targets = {0.5F, -1, 1.5F, 0, -0.25F, 0.75F, -1.25F, 1};
    const Tensor found = search_trellis(t.context, layout.code, trellis_codebook(t.context, layout.code),
                                        t.tensor(kF32, {1, 8}, targets));
    EXPECT_EQ(t.context.download<std::uint16_t>(pack_trellis(t.context, layout, found)), Words{0x4926});
    EXPECT_NEAR(squared_error(t, layout.code, targets, 1), 1.741764, 2e-6);
  });
}

const std::vector<TrellisLayout> kLayouts = {
    {{}, 80, 112},
    {{}, 16, 4160},
    {{16, 3, 2, 9, kQuantLutSym}, 32, 80},
    {{16, 4, 2, 10, kQuantLut}, 48, 64},
    {{16, 3, 2, 9, kQuantLutSym}, 64, 96, 16, 16, TrellisOrder::kFragments},
    {{16, 2, 1, 0, k1Mad}, 32, 48},
    {{16, 3, 1, 0, k3Inst}, 16, 32},
    {{12, 1, 1, 0, k2Mad}, 10, 21, 5, 7},
    {{10, 1, 3, 10, kLut}, 6, 10, 3, 5},
};

TEST(Trellis, UnpackingAndPackingRoundTripAroundTheWrap) {
  on_every_backend([](Case& t) {
    for (const TrellisLayout& layout : kLayouts) {
      const TrellisWeights weights = random_weights(t, layout);
      const Tensor states = unpack_trellis(t.context, layout, weights.strings);
      const Tensor strings = pack_trellis(t.context, layout, states);
      t.compare(strings);
      EXPECT_EQ(t.read(unpack_trellis(t.context, layout, strings)), t.read(states));
      const Tensor decoded = decode_trellis(t.context, weights);
      t.compare(decoded);
      t.compare(decode_trellis(t.context, weights, kBf16));
      EXPECT_EQ(t.read(decode_trellis(t.context, {layout, {}, weights.table, states})), t.read(decoded));
    }
  });
}

TEST(Trellis, TheFragmentOrderPlacesWeightsAndBytesByLane) {
  const TrellisLayout layout{{16, 3, 2, 9, kQuantLutSym}, 64, 96, 16, 16, TrellisOrder::kFragments};
  // Lane 13, with c = 1, r = 0 and e = 1.
  EXPECT_EQ(layout.position_of(13 / 4, 8 + 2 * (13 % 4) + 1), 8 * 13 + 4 + 1);
  // Byte 3 * 5 + 2 of tile (2 * 1 + 0, 2 * 2 + 1).
  EXPECT_EQ(layout.byte_address(2 * 6 + 5, 17), (((1 * 3 + 2) * 32 + 5) * 4 + 2) * 3);
}

TEST(Trellis, TheFusedProductMatchesTheReference) {
  on_every_backend([](Case& t) {
    for (const TrellisLayout& layout : kLayouts) {
      SCOPED_TRACE(describe({layout.rows, layout.columns}));
      const TrellisWeights weights = random_weights(t, layout);
      t.compare(trellis_product(t.context, weights, t.uniform(kF16, {1, layout.columns}, -1, 1)), 2e-4F);
      t.compare(trellis_product(t.context, weights, t.uniform(kF16, {11, layout.columns}, -1, 1)), 2e-4F);
      t.compare(trellis_product(
                    t.context, weights,
                    t.uniform(kF32, {layout.rows < 20 ? 2 : kMaxFusedBatch + 1, layout.columns}, -1, 1)),
                2e-4F);
    }
  });
}

TEST(Trellis, TheSearchFindsTheSamePathsEverywhere) {
  on_every_backend([](Case& t) {
    for (const TrellisCode code : {TrellisCode{10, 2, 2, 6, kQuantLutSym},
                                   {9, 1, 1, 3, kQuantLut},
                                   {12, 4, 2, 12, kLut},
                                   {16, 2, 1, 0, k1Mad},
                                   {6, 3, 1, 0, k2Mad}}) {
      const Tensor codebook =
          trellis_codebook(t.context, code, t.uniform(kF16, {1 << code.table_bits, code.vector_size}, -2, 2));
      t.compare(search_trellis(t.context, code, codebook,
                               t.uniform(kF32, {code.state_bits == 6 ? 300 : 3, 30}, -2, 2)));
    }
  });
}

TEST(Trellis, ReachesItsStatedErrorOnAGaussian) {
  on_every_backend([](Case& t) {
    // It takes seconds, and the test above shows that the other back ends find the same paths.
    if (&t.context.device() != all_devices().back().get()) return;
    constexpr int kTiles = 64;
    const Values targets = t.gaussians(kTiles * 256);
    const auto mean_error = [&](int bits, DecodeMode mode, float rms) {
      return squared_error(t, {16, bits, 1, 0, mode}, targets, kTiles, rms) / (kTiles * 256);
    };
    using testing::AllOf;
    using testing::Gt;
    using testing::Le;
    // Less than the lower bound would mean that the tails are not tied.
    EXPECT_THAT(mean_error(2, k1Mad, 1), AllOf(Gt(0.067), Le(0.071)));
    EXPECT_THAT(mean_error(2, k3Inst, 1.2437F), AllOf(Gt(0.067), Le(0.071)));
    EXPECT_THAT(mean_error(3, k1Mad, 1), AllOf(Gt(0.017), Le(0.019)));
    EXPECT_THAT(mean_error(4, k1Mad, 1), AllOf(Gt(0.0044), Le(0.0052)));
  });
}

TEST(Trellis, RefusesBadArguments) {
  on_every_backend([](Case& t) {
    EXPECT_REFUSED(check_layout({{}, 24, 32}), "tiles of (16, 16) do not divide (24, 32)");
    EXPECT_REFUSED(check_layout({{17}, 16, 16}), "1 to 16 bits");
    EXPECT_REFUSED(check_layout({{16, 2, 2, 0, k1Mad}, 16, 16}), "one weight for each state");
    EXPECT_REFUSED(check_layout({{16, 2, 2, 9, kLut}, 16, 16}), "an entry for each state");
    EXPECT_REFUSED(decode_mode_named("4mad"), "the decode mode must be");
    const TrellisLayout layout{{4, 2, 1, 0, k1Mad}, 2, 4, 2, 4};
    EXPECT_REFUSED(pack_trellis(t.context, layout, t.tensor(kI16, {1, 8}, {11, 13, 4, 0, 1, 7, 14, 8})),
                   "not a circular path");
    EXPECT_REFUSED(decode_trellis(t.context, {{{}, 16, 16}, t.context.zeros(kI16, {1, 32})}),
                   "the table is missing");
    EXPECT_REFUSED(search_trellis(t.context, layout.code, {}, t.context.zeros(kF16, {1, 8})),
                   "the input is fp16");
  });
}

}  // namespace
}  // namespace nvc::test
