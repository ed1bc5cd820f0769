#include "entropy/symbol_decoder.h"
#include "entropy/symbol_encoder.h"
#include "tests/support/expect_error.h"
#include "tests/support/tensors.h"

namespace nvc::test {
namespace {

// Raw scales below -3 get scale index 0, which is skipped.
EntropyTables two_tables() {
  EntropyTables tables{.bounds = {0, 65535, 65536, 0, 32768, 45056, 57344, 65536},
                       .firsts = {0, 3, 8},
                       .scale_table = std::vector<std::uint8_t>(kScaleTableSize, 1),
                       .skip_below = 1};
  std::fill_n(tables.scale_table.begin(), 256, 0);
  return tables;
}

constexpr TensorView kLatent{nullptr, 20, 13, 32, Element::kFloat};
constexpr TensorView kParameters{nullptr, 20, 13, 64, Element::kFloat};

// Half of the channels are expected to be zero, and hold `surprise`.
void round_trip(Trial& trial, Random& random, float surprise, bool skips) {
  std::vector<float> latent;
  std::vector<float> parameters;
  for (int position = 0; position < kLatent.positions(); ++position) {
    for (int c = 0; c < 32; ++c)
      latent.push_back(c < 16 ? surprise : static_cast<float>(random.between(-9, 9)));
    for (int c = 0; c < 64; ++c) parameters.push_back(c >= 32 && c < 48 ? -4 : 0);
  }
  const TensorView view = upload_tensor(trial, kParameters, parameters);
  const DeviceTables tables(trial.device(), two_tables());
  const std::vector sizes{static_cast<std::uint32_t>(latent.size())};
  SymbolEncoder encoder(trial.device(), tables, sizes);
  const LatentPass sent = encoder.quantise(trial.queue(), view, upload_tensor(trial, kLatent, latent), {});
  encoder.start_coding(trial.queue());
  const CodedSymbols coded = encoder.finish(trial.queue());
  trial.input_and_output(coded.payload);
  EXPECT_EQ(coded.unskipped_passes, skips ? 0 : 1);
  EXPECT_GT(coded.lane_bytes.size(), 1);

  SymbolDecoder decoder(trial.device(), tables, sizes);
  decoder.begin(trial.queue(), coded);
  const LatentPass received = decoder.decode(trial.queue(), view);
  decoder.finish(trial.queue());
  const auto symbols = trial.read(received.symbols, latent.size());
  EXPECT_EQ(symbols, trial.read(sent.symbols, latent.size()));
  EXPECT_EQ(symbols[0], skips ? 0 : std::min<float>(surprise, kMaxSymbol));
  EXPECT_EQ(symbols[31], latent[31]);
}

TEST(SymbolCoder, SkipsSmallSurprises) {
  check_all_backends(0, [](Trial& trial, Random& random) { round_trip(trial, random, 1, true); });
}

TEST(SymbolCoder, CodesLargeSurprises) {
  for (const float surprise : {2.0F, -32767.0F, 60000.0F})
    check_all_backends(1, [&](Trial& trial, Random& random) { round_trip(trial, random, surprise, false); });
}

TEST(EntropyTables, UnsoundOnesAreRefused) {
  const auto refuses = [](const char* words, const std::function<void(EntropyTables&)>& edit) {
    EntropyTables tables = two_tables();
    edit(tables);
    return fails_with(ErrorKind::kFailed, words, [&] { check_tables(tables); });
  };
  EXPECT_TRUE(refuses("1 to 255", [](EntropyTables& t) { t.firsts.clear(); }));
  EXPECT_TRUE(refuses("back to back", [](EntropyTables& t) { t.firsts[1] = 9; }));
  EXPECT_TRUE(refuses("escape", [](EntropyTables& t) { t.firsts[1] = 2; }));
  EXPECT_TRUE(refuses("rise", [](EntropyTables& t) { t.bounds[5] = t.bounds[4]; }));
  EXPECT_TRUE(refuses("each scale", [](EntropyTables& t) { t.scale_table.back() = 2; }));
  EXPECT_TRUE(refuses("lack", [](EntropyTables& t) { t.skip_below = 3; }));
}

}  // namespace
}  // namespace nvc::test
