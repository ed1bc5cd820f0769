#include "tests/support/tensors.h"

namespace nvc::test {
namespace {

LatentPass random_pass(Trial& trial, Random& random) {
  const TensorView shape{nullptr, random.between(1, 21), random.between(1, 6), random.pick({64, 128, 192}),
                         Element::kFloat};
  return {.parameters = random_tensor(trial, random, shape),
          .scale_table = trial.input(random.integers<std::uint8_t>(kScaleTableSize, 0, kMaxScaleIndexes - 1)),
          .skip_below = random.pick({0, 1, 100}),
          .indexes = trial.output<std::uint8_t>(shape.size() / 2),
          .symbols = trial.output<std::int16_t>(shape.size() / 2)};
}

TensorView with_channels(TensorView shape, int channels, Element element = Element::kFloat) {
  shape.channels = channels;
  shape.element = element;
  return shape;
}

TEST(Latents, LevelsMatchTheReference) {
  for (int seed = 0; seed < 10; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      trial.kernels().latent.build_indexes(trial.queue(), random_pass(trial, random));
    });
  }
}

TEST(Latents, OneCodedSymbolAmongSkippedOnesGetsItsIndex) {
  constexpr int kChannels = 64;
  for (int coded = 0; coded < kChannels; coded += 7) {
    check_all_backends(coded, [&](Trial& trial, Random& /*random*/) {
      // A raw scale of -3 has the second octave's first entry.
      std::vector<std::uint8_t> table(kScaleTableSize, 9);
      std::fill_n(table.begin(), 256, 3);
      std::vector<float> parameters(2 * kChannels, -3.001F);
      parameters[kChannels + coded] = -3;
      const LatentPass pass{
          .parameters = upload_tensor(trial, {nullptr, 1, 1, 2 * kChannels, Element::kFloat}, parameters),
          .scale_table = trial.input(table),
          .skip_below = 4,
          .indexes = trial.output<std::uint8_t>(kChannels),
          .symbols = trial.output<std::int16_t>(kChannels)};
      trial.kernels().latent.build_indexes(trial.queue(), pass);
      std::vector<std::uint8_t> expected(kChannels, kSkipped);
      expected[coded] = 9;
      EXPECT_EQ(trial.read(pass.indexes, kChannels), expected);
    });
  }
}

TEST(Latents, QuantisingAndRestoringMatchTheReference) {
  for (int seed = 0; seed < 20; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const LatentPass pass = random_pass(trial, random);
      const TensorView latent =
          random_tensor(trial, random, with_channels(pass.parameters, 4 * pass.channels()));
      trial.kernels().latent.quantise(
          trial.queue(), {pass, latent, {2, 3, 1, 0}, trial.input_and_output(std::vector<PassTally>(1))});
      trial.kernels().latent.restore(
          trial.queue(), {pass, output_tensor(trial, with_channels(latent, pass.channels())),
                          output_tensor(trial, with_channels(latent, pass.channels(), Element::kBf16))});
    });
  }
}

TEST(Latents, SkipsOnlyWhenLittleIsHidden) {
  for (const float surprise : {1.2F, 40000.0F}) {
    check_all_backends(0, [&](Trial& trial, Random& /*random*/) {
      const LatentPass pass{
          .parameters = upload_tensor(trial, {nullptr, 1, 1, 64, Element::kFloat}, std::vector(64, 0.25F)),
          .scale_table = trial.input(std::vector<std::uint8_t>(kScaleTableSize, 3)),
          .skip_below = 4,
          .indexes = trial.output<std::uint8_t>(32),
          .symbols = trial.output<std::int16_t>(32)};
      std::vector<float> values(32, 0.75F);
      values[5] = surprise;
      const TensorView latent = upload_tensor(trial, {nullptr, 1, 1, 32, Element::kFloat}, values);
      trial.kernels().latent.quantise(trial.queue(),
                                      {pass, latent, {}, trial.input(std::vector<PassTally>(1))});
      std::vector<std::int16_t> expected(32, 0);
      expected[5] = surprise > 2 ? kMaxSymbol : 0;
      EXPECT_EQ(trial.read(pass.symbols, 32), expected);
      EXPECT_EQ(trial.read(pass.indexes, 32), std::vector<std::uint8_t>(32, surprise > 2 ? 3 : kSkipped));
    });
  }
}

TEST(Latents, MergingPutsEachPassInItsGroup) {
  check_all_backends(0, [](Trial& trial, Random& /*random*/) {
    const TensorView shape{nullptr, 3, 3, 64, Element::kFloat};
    const MergeArgs args{
        .passes = {trial.input(std::vector(9 * 32, 1.0F)), trial.input(std::vector(9 * 32, 2.0F))},
        .masks = {{0, 1, 1, 0}, {1, 0, 0, 1}},
        .pass_count = 2,
        .output = output_tensor(trial, shape)};
    trial.kernels().latent.merge(trial.queue(), args);
    const auto merged = trial.read(args.output.floats(), shape.size());
    for (int at = 0; at < shape.size(); ++at) ASSERT_EQ(merged[at], 1 + (at / 64 + at % 64 / 32) % 2) << at;
  });
}

}  // namespace
}  // namespace nvc::test
