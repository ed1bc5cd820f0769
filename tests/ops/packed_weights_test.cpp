// Low-bit, 2:4 and trellis-coded weights in a model file.
#include <numeric>

#include "nn/layers/weight_compression.h"
#include "nn/model_file.h"
#include "tests/ops/support.h"
#include "tests/support/coding.h"

namespace nvc::test {
namespace {

using Weights = std::vector<std::int8_t>;

// The default model's smallest matrix of at least 4096 weights.
std::string small_matrix() {
  std::pair<std::size_t, std::string> smallest{SIZE_MAX, ""};
  for (const auto& [name, array] : default_model()->arrays) {
    const auto* weights = std::get_if<Weights>(&array);
    if (weights != nullptr && weights->size() >= 4096) smallest = std::min(smallest, {weights->size(), name});
  }
  return smallest.second.substr(0, smallest.second.rfind('.'));
}

// The error bounds are those of Gaussian weights, whatever the default model has learnt.
Model with_gaussian_weights(const std::string& matrix) {
  Model model = *default_model();
  Random random(0);
  for (std::int8_t& weight : std::get<Weights>(model.arrays.at(matrix + ".weights"))) {
    int sum = 0;
    for (int term = 0; term < 12; ++term) sum += random.between(-16, 16);
    weight = static_cast<std::int8_t>(std::clamp(sum, -127, 127));
  }
  return model;
}

// Each row's squared error over its energy, on average.
double relative_error(const Model& changed, const Model& original, const std::string& matrix) {
  const std::size_t rows = original.array<float>(matrix + ".scales").size();
  const std::size_t depth = original.array<std::int8_t>(matrix + ".weights").size() / rows;
  const auto weight = [&](const Model& model, std::size_t at) {
    return double{model.array<float>(matrix + ".scales")[at / depth]} *
           model.array<std::int8_t>(matrix + ".weights")[at];
  };
  double total = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    double error = 0;
    double energy = 1e-30;
    for (std::size_t at = row * depth; at < (row + 1) * depth; ++at) {
      error += std::pow(weight(changed, at) - weight(original, at), 2);
      energy += std::pow(weight(original, at), 2);
    }
    total += error / energy;
  }
  return total / static_cast<double>(rows);
}

TEST(PackedWeights, EveryWidthRoundTripsDenseAndSparse) {
  Random random(3);
  for (int bits = 1; bits <= 8; ++bits) {
    for (const bool sparse : {false, true}) {
      Weights weights =
          random.integers<std::int8_t>(sparse ? 100 : 101, -(1 << bits) / 2, (1 << bits) / 2 - 1);
      for (std::size_t group = 0; sparse && group < 25; ++group)
        weights[4 * group + group % 2] = weights[4 * group + 2 + group / 2 % 2] = 0;
      const WeightPacking packing = WeightPacking::best_for(weights);
      EXPECT_EQ(packing.bits, bits);
      EXPECT_EQ(packing.sparse, sparse && bits > 2);
      const Bytes packed = packing.pack(weights);
      EXPECT_EQ(packed.size(), packing.bytes(weights.size()));
      EXPECT_EQ(packing.unpack(packed, weights.size()), weights);
    }
  }
  EXPECT_EQ((WeightPacking{4, true}.pack(Weights{0, 5, 0, -3, 7, 2, 0, 0})), (Bytes{0xD5, 0x27, 0x4D}));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "not 2:4", [] {
    static_cast<void>(WeightPacking{4, true}.unpack(Bytes{0, 0x05}, 4));
  }));
}

TEST(PackedWeights, ATrellisArrayDecodesAsItsDefinitionSays) {
  Random random(4);
  TrellisArray coded{32, 64, 3, 150, random.integers<std::uint8_t>(32 * 64, 0, 7)};
  const auto tile_value = [&](int row, int column) {
    std::uint32_t state = 0;
    const int step = row % 16 * 16 + column % 16;
    for (int back = 0; back < 6; ++back)
      state |= coded.steps[(row / 16 * 4 + column / 16) * 256 + (step - back + 256) % 256] << (3 * back);
    return one_mad_code(state & 0xFFFF);
  };
  const Weights weights = coded.decode();
  for (int at = 0; at < 32 * 64; at += 7) {
    const int row = at / 64;
    const int column = at % 64;
    int sum = 0;
    for (int i = 0; i < 32 * 32; ++i)
      sum += tile_value(i / 32, column / 32 * 32 + i % 32) *
             (__builtin_parity(i & (row * 32 + column % 32)) == 0 ? 1 : -1);
    const double exact = sum * TrellisArray::sign(column) * TrellisArray::sign(-1 - row) / 150.0;
    ASSERT_EQ(weights[at], std::clamp(std::floor(exact + 0.5), -127.0, 127.0)) << at;
  }
  // Released models depend on these.
  const auto signs = [](int first) {
    std::string text;
    for (int i = first; i < first + 12; ++i) text += TrellisArray::sign(i) > 0 ? '+' : '-';
    return text;
  };
  EXPECT_EQ(signs(-6), "+-+---++-++-");
  coded.columns = 48;
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "multiples of 32", [&] { static_cast<void>(coded.decode()); }));
}

TEST(PackedWeights, TheFileShrinksAndTheModelStillCodes) {
  const std::string matrix = small_matrix();
  const Model original = with_gaussian_weights(matrix);
  const auto count = static_cast<double>(original.array<std::int8_t>(matrix + ".weights").size());
  const std::size_t original_bytes = serialise_model(original).size();
  Trial trial(*all_devices().back());
  Case t(trial, 5);
  const Clip clip = make_clip(t.random, {40, 24}, 2);
  const auto check = [&](double bits, double most_error, const std::function<void(Model&)>& compress) {
    Model model = original;
    compress(model);
    const Bytes file = serialise_model(model);
    EXPECT_NEAR(original_bytes - file.size(), count * (8 - bits) / 8, 80) << bits;
    const auto loaded = std::make_shared<Model>(parse_model(file));
    EXPECT_EQ(stored_form(*loaded, matrix + ".weights").bytes, count * bits / 8);
    EXPECT_TRUE(loaded->arrays == model.arrays);
    EXPECT_TRUE(serialise_model(*loaded) == file);
    EXPECT_LT(relative_error(*loaded, original, matrix), most_error) << bits;
    const Engine engine(all_devices().back(), loaded);
    const Encoding encoding = encode(engine, clip);
    EXPECT_TRUE(decode(engine, clip.format, encoding.packets) == encoding.pictures);
  };
  check(4, 0.03, [&](Model& model) { round_matrix(model, matrix, 4); });
  check(5, 0.2, [&](Model& model) { prune_matrix(model, matrix); });
  check(2, 0.075, [&](Model& model) { trellis_code_matrix(t.context, model, matrix, 2); });
  check(3, 0.02, [&](Model& model) {
    const std::ptrdiff_t depth =
        static_cast<std::ptrdiff_t>(count) / std::ssize(model.array<float>(matrix + ".scales"));
    Values identity(depth * depth);
    for (std::ptrdiff_t i = 0; i < depth; ++i) identity[i * depth + i] = 1;
    trellis_code_matrix(t.context, model, matrix, 3, {identity});
  });
}

TEST(PackedWeights, FewPairsOfTrellisCodedWeightsAddUpToOver128) {
  const std::string matrix = small_matrix();
  const Model original = with_gaussian_weights(matrix);
  Model model = original;
  Trial trial(*all_devices().back());
  Case t(trial, 5);
  trellis_code_matrix(t.context, model, matrix, 5);
  const Weights& weights = model.array<std::int8_t>(matrix + ".weights");
  std::size_t large = 0;
  for (std::size_t at = 0; at < weights.size(); at += 2)
    large += std::abs(weights[at] + weights[at + 1]) > 128 ? 1 : 0;
  EXPECT_LT(large, weights.size() / 2 / 1000);
  EXPECT_LT(relative_error(model, original, matrix), 0.0014);
}

TEST(PackedWeights, EveryQuotientIsThatOfTheIntegerDivision) {
  Random random(6);
  for (const int divisor : {1, 2, 3, 49, 98, 150, 4096, (1 << 20) - 1}) {
    const TrellisArray coded{64, 96, 8, divisor, random.integers<std::uint8_t>(64 * 96, 0, 255)};
    Weights expected;
    for (const int value : coded.rotated()) {
      const int above_least = std::clamp(value, -127 * divisor, 127 * divisor) + 127 * divisor;
      expected.push_back(static_cast<std::int8_t>((2 * above_least + divisor) / (2 * divisor) - 127));
    }
    EXPECT_EQ(coded.decode(), expected) << divisor;
  }
}

TEST(PackedWeights, FloatsTakeSixteenBitsOnlyWhileThatLosesNothing) {
  Model model = *default_model();
  model.arrays["spare.bias"] = Values{1, -0.1F, 0x1p-24F, 65536};
  halve_floats(model);
  Model loaded = parse_model(serialise_model(model));
  EXPECT_EQ(loaded.array<float>("spare.bias"), (Values{1, -0.0999755859375F, 0x1p-24F, 65504}));
  EXPECT_EQ(stored_form(loaded, "spare.bias").bytes, 8);
  loaded.arrays["spare.bias"] = Values{0.1F};
  EXPECT_EQ(parse_model(serialise_model(loaded)).array<float>("spare.bias"), Values{0.1F});
}

TEST(PackedWeights, AnArrayThatWasChangedIsNotSavedInItsOldCodedForm) {
  Model model = *default_model();
  model.trellises["spare"] = {32, 32, 2, 100, Bytes(1024, 1)};
  model.arrays["spare"] = Weights(1024, 100);
  const Model loaded = parse_model(serialise_model(model));
  EXPECT_EQ(loaded.array<std::int8_t>("spare"), Weights(1024, 100));
  EXPECT_FALSE(loaded.trellises.contains("spare"));
}

}  // namespace
}  // namespace nvc::test
