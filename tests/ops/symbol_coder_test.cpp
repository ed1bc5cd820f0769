#include "kernels/ops/symbol_coder.h"

#include "kernels/ops/latents.h"
#include "tests/ops/support.h"

namespace nvc::test {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Symbols = std::vector<std::int8_t>;

const std::vector<Frequencies> kKnownTable = {{8192, 45056, 8192, 4096}};

TEST(SymbolCoder, GivesTheKnownFrequenciesAndBytes) {
  const std::vector<Frequencies> gaussians = gaussian_frequencies();
  ASSERT_EQ(gaussians.size(), 128U);
  EXPECT_EQ(gaussians[38], (Frequencies{69, 9946, 45505, 9946, 69, 1}));
  EXPECT_EQ(gaussians.front(), (Frequencies{1, 1, 65531, 1, 1, 1}));
  EXPECT_EQ(gaussians.back().size(), 18U);

  const SymbolTables tables(kKnownTable);
  const Symbols symbols = {0, 1, -1, 5, 0, -2};
  const std::vector<int> indexes(6, 0);
  SymbolEncoder encoder;
  encoder.add(tables, symbols, indexes);
  EXPECT_EQ(encoder.finish(), (Bytes{0x10, 0x57, 0x11, 0x01, 0x00, 0x1A, 0x05}));
  SymbolDecoder decoder(encoder.finish());
  EXPECT_EQ(decoder.take(tables, indexes), symbols);
  EXPECT_NO_THROW(decoder.finish());
  EXPECT_EQ(SymbolEncoder().finish(), (Bytes{0, 0, 0x80, 0}));
  EXPECT_EQ(SymbolEncoder(2).finish(), (Bytes{0, 0, 0x80, 0, 0}));
  EXPECT_EQ(coder_count(1280, 720), 1);
  EXPECT_EQ(coder_count(1920, 1080), 2);
}

TEST(SymbolCoder, IndexedSymbolsRoundTripWithSkipsAndEscapes) {
  const SymbolTables tables(gaussian_frequencies());
  on_every_backend(6, [&](Case& t) {
    const int coders = t.random.between(1, 2);
    const Shape shape = {1, 2, 3, t.random.between(1, 300)};
    const ScaleTable table(t.context);
    // Large symbols at small scales take several bytes each.
    const Tensor scales = t.uniform(kF16, shape, 0, t.random.pick({0.2F, 20.0F}));
    const float reach = t.random.pick({3.0F, 200.0F});
    const Tensor ones = t.tensor(kF16, {1}, {1}).broadcast(shape);
    const Tensor symbols =
        process_with_mask(t.context, t.uniform(kF16, shape, -reach, reach), scales, ones, ones, 0.12F)
            .symbols;
    SymbolEncoder encoder(coders);
    for (const std::optional<float> skip : {std::optional(0.12F), {}})
      encoder.add(tables,
                  t.context.download<std::int16_t>(build_index_enc(t.context, symbols, scales, table, skip)));

    const ScaleIndexes indexes = build_index_dec(t.context, scales, table, 0.12F);
    const Bytes levels = t.context.download<std::uint8_t>(indexes.levels);
    SymbolDecoder decoder(encoder.finish(), coders);
    for (const Bytes& keep : {t.context.download<std::uint8_t>(indexes.keep), Bytes{}}) {
      const Symbols decoded = decoder.take(tables, std::vector<int>(levels.begin(), levels.end()), keep);
      EXPECT_EQ(Values(decoded.begin(), decoded.end()), t.read(symbols));
    }
    EXPECT_NO_THROW(decoder.finish());
  });
}

TEST(SymbolCoder, RefusesCutStreamsAndBadTables) {
  const SymbolTables tables(kKnownTable);
  Random random(1);
  const std::vector<int> indexes(50, 0);
  SymbolEncoder encoder;
  encoder.add(tables, random.integers<std::int8_t>(50, -128, 127), indexes);
  const Bytes stream = encoder.finish();
  for (std::ptrdiff_t length = 0; length < std::ssize(stream); ++length) {
    EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "cut or damaged", [&] {
      SymbolDecoder decoder(Bytes(stream.begin(), stream.begin() + length));
      static_cast<void>(decoder.take(tables, indexes));
      decoder.finish();
    })) << length;
  }
  EXPECT_REFUSED(encoder.add(tables, std::vector<std::int16_t>{0, 1}), "no table 1");
  EXPECT_EQ(encoder.finish(), stream);
  EXPECT_REFUSED(SymbolTables({{65536, 0}}), "positive frequencies");
  EXPECT_REFUSED(SymbolEncoder(3), "1 or 2 coders");
}

}  // namespace
}  // namespace nvc::test
