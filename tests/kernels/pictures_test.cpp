#include <gmock/gmock.h>

#include "kernels/picture/layers.h"
#include "kernels/picture/weights.h"
#include "kernels/search/lookahead.h"
#include "kernels/search/skip_costs.h"
#include "tests/support/tensors.h"

namespace nvc::test {
namespace {

PictureView random_picture(Trial& trial, Random& random, PictureView shape) {
  const int low = random.pick({0, 8000});
  shape.samples =
      trial.input(random.integers<Sample>(shape.sample_count(), low, low == 0 ? kSampleMax : low + 300));
  return shape;
}

PictureView output_picture(Trial& trial, PictureView shape) {
  shape.samples = trial.output<Sample>(shape.sample_count());
  return shape;
}

Prediction random_prediction(Trial& trial, Random& random) {
  const PictureView shape{nullptr, random.pick({16, 48, 272, 528}), random.pick({16, 32, 48})};
  const auto steps = random.reals(
      row_offset(ceil_div(shape.width, kStepBlock), ceil_div(shape.height, kStepBlock)), 0.3F, 90);
  return {random_picture(trial, random, shape),
          random_picture(trial, random, shape),
          random.pick({0.3F, 11.3F, 900.0F}),
          random.one_in(2) ? trial.input(steps) : nullptr,
          random.real(1, 3),
          random.real(1, 3)};
}

Prediction perhaps_with_gaps(Trial& trial, Random& random) {
  Prediction prediction = random_prediction(trial, random);
  const CellGrid grid = cell_grid(prediction.l0);
  const int blocks = step_block_of(prediction.l0, grid.width - 1, grid.height - 1) + 1;
  if (random.one_in(2)) prediction.skips = trial.input(random.integers<std::uint8_t>(blocks, 0, 1));
  return prediction;
}

TensorView cells(const PictureView& picture, int channels, Element element) {
  return {nullptr, picture.width / kCellSize, picture.height / kCellSize, channels, element};
}

template <class Value>
void check_round_trip(int width, int height, int bit_depth) {
  check_all_backends(width, [&](Trial& trial, Random& random) {
    const std::size_t count = width * height + 2 * ceil_div(width, 2) * ceil_div(height, 2);
    const auto stored = random.integers<Value>(count, 0, (1 << bit_depth) - 1);
    const PictureView picture = output_picture(trial, {nullptr, round_up(width, 16), round_up(height, 16)});
    auto* exported = trial.output<Value>(count);
    trial.kernels().picture.import_frame(trial.queue(), {trial.input(stored), width, height, bit_depth},
                                         picture);
    trial.kernels().picture.export_frame(trial.queue(), picture, {exported, width, height, bit_depth});
    EXPECT_EQ(trial.read(exported, count), stored);
    EXPECT_EQ(trial.read(picture.samples, picture.sample_count()).back(), stored.back()
                                                                              << (kSampleBits - bit_depth));
    trial.kernels().picture.export_frame(trial.queue(), random_picture(trial, random, picture),
                                         {exported, width, height, bit_depth});
  });
}

TEST(Pictures, FramesSurvivePaddingAndCropping) {
  for (const auto& size : {std::pair{1, 1}, {2, 3}, {17, 9}, {64, 48}, {273, 35}}) {
    check_round_trip<std::uint8_t>(size.first, size.second, 8);
    check_round_trip<std::uint16_t>(size.first, size.second, 10);
  }
}

TEST(Pictures, LayersAndFadesMatchTheReference) {
  for (int seed = 0; seed < 8; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const LayerKernels& kernels = trial.kernels().layers;
      LayeredFrame frame{nullptr, random.between(1, 40), random.between(1, 20), 10};
      frame.shift_y = 0;
      frame.shift_x = random.between(0, 1);
      frame.rgb = frame.shift_x == 0 && random.one_in(2);
      const PictureView shape{nullptr, padded(frame.width), padded(frame.height)};
      for (PictureView* layer : {&frame.base, &frame.details[0], &frame.details[1]})
        *layer = output_picture(trial, shape);
      const std::ptrdiff_t count = frame.index(kPlanes, 0, 0);
      frame.samples = trial.input(random.integers<std::uint16_t>(count, 0, 1023));
      for (const bool makes_details : {false, true}) kernels.split(trial.queue(), {frame, makes_details});
      frame.samples = trial.output<std::uint16_t>(count);
      kernels.join(trial.queue(), {frame});
      kernels.weigh(trial.queue(), {frame.base,
                                    output_picture(trial, shape),
                                    {random.between(0, 2 * kUnitGain), random.between(-200, 200)}});
    });
  }
}

TEST(Pictures, FeaturesMatchTheReference) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const Prediction prediction = perhaps_with_gaps(trial, random);
      const TensorView wide = cells(prediction.l0, kCellChannels, Element::kBf16);
      std::vector<MotionCell> motion(wide.positions());
      for (MotionCell& cell : motion) {
        const int reach = random.pick({1, 4, 32767});
        const auto vector = random.integers<std::int16_t>(4, -reach, reach);
        cell = {vector[0], vector[1], vector[2], vector[3], static_cast<MotionMode>(random.between(0, 2))};
      }
      trial.kernels().picture.features(
          trial.queue(),
          {prediction, trial.input(motion), output_tensor(trial, wide), output_tensor(trial, wide),
           output_tensor(trial, cells(prediction.l0, kSideChannels, Element::kBf16))});
    });
  }
}

TEST(Pictures, ReconstructionMatchesTheReference) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const Prediction prediction = perhaps_with_gaps(trial, random);
      trial.kernels().picture.reconstruct(
          trial.queue(),
          {prediction, random_tensor(trial, random, cells(prediction.l0, kCellChannels, Element::kFloat)),
           random_tensor(trial, random, cells(prediction.l0, kGateChannels, Element::kFloat)),
           output_picture(trial, prediction.l0)});
    });
  }
}

TEST(Pictures, TheResidualRebuildsTheSource) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const Prediction prediction = random_prediction(trial, random);
      const PictureView source = random_picture(trial, random, prediction.l0);
      const TensorView residual = output_tensor(trial, cells(source, kCellChannels, Element::kFloat));
      trial.kernels().picture.residual(
          trial.queue(),
          {prediction, source, residual, output_tensor(trial, cells(source, kGateChannels, Element::kBf16))});
      const TensorView gates = cells(source, kGateChannels, Element::kFloat);
      const PictureView rebuilt = output_picture(trial, source);
      trial.kernels().picture.reconstruct(
          trial.queue(),
          {prediction, residual, upload_tensor(trial, gates, std::vector<float>(gates.size())), rebuilt});
      EXPECT_EQ(trial.read(rebuilt.samples, source.sample_count()),
                trial.read(source.samples, source.sample_count()));
    });
  }
}

TEST(Pictures, ASkipBlockImprovesOnNothing) {
  for (int seed = 0; seed < 8; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const Prediction prediction = random_prediction(trial, random);
      const PictureView source = random_picture(trial, random, prediction.l0);
      const PictureView picture{trial.input_and_output(trial.read(source.samples, source.sample_count())),
                                source.width, source.height};
      const CellGrid grid = cell_grid(source);
      const auto skips =
          random.integers<std::uint8_t>(step_block_of(source, grid.width - 1, grid.height - 1) + 1, 0, 1);
      auto* const gains = trial.output<float>(grid.size());
      trial.kernels().skip.predict(trial.queue(), {prediction, trial.input(skips), picture});
      trial.kernels().analysis.coding_gain(trial.queue(), {prediction, source, picture, gains});
      const std::vector<float> found = trial.read(gains, grid.size());
      for (int at = 0; at < grid.size(); ++at) {
        ASSERT_GE(found[at], 0);
        ASSERT_EQ(found[at] == 0, skips[step_block_of(source, at % grid.width, at / grid.width)] == 1);
      }
    });
  }
}

TEST(Pictures, OnlyAWrongPredictionHasEnergyToCode) {
  for (int seed = 0; seed < 8; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      Prediction prediction = random_prediction(trial, random);
      const int cells = cell_grid(prediction.l0).size();
      const auto energies_of = [&](const PictureView& source) {
        auto* const energies = trial.output<float>(cells);
        trial.kernels().analysis.coded_energy(trial.queue(), {prediction, source, energies});
        return trial.read(energies, cells);
      };
      energies_of(random_picture(trial, random, prediction.l0));
      prediction = {prediction.l0, prediction.l0, 4};
      EXPECT_THAT(energies_of(prediction.l0), testing::Each(0));
      EXPECT_THAT(energies_of(random_picture(trial, random, prediction.l0)),
                  testing::Contains(testing::Gt(0)));
    });
  }
}

TEST(Pictures, MovedBlocksComeFromTheirOriginsOrAreZero) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const int columns = random.between(1, 4);
      const int channels = random.pick({32, 96});
      const auto shape = [&] {
        return TensorView{nullptr, 4 * columns - random.pick({0, 2}), 2 * random.between(1, 5), channels};
      };
      TensorView from = shape();
      TensorView to = shape();
      const auto values = random.integers<Bf16>(from.size(), 1, 9999);
      const auto origins = random.integers<std::int32_t>(row_offset(ceil_div(to.height, 4), columns), -1,
                                                         columns * ceil_div(from.height, 4) - 1);
      from.data = trial.input(values);
      to.data = trial.output<Bf16>(to.size());
      trial.kernels().skip.move_blocks(trial.queue(), {from, to, trial.input(origins)});
      const std::vector<Bf16> found = trial.read(to.halves(), to.size());
      for (int at = 0; at < to.size(); ++at) {
        const int x = at / channels % to.width;
        const int y = at / channels / to.width;
        const int origin = origins[y / 4 * columns + x / 4];
        const int from_x = origin % columns * 4 + x % 4;
        const int from_y = origin / columns * 4 + y % 4;
        const bool exists = origin >= 0 && from.contains(from_x, from_y);
        ASSERT_EQ(found[at], exists ? values[from.index(from_x, from_y) + at % channels] : 0);
      }
    });
  }
}

TEST(Lookahead, KernelsMatchTheReference) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const AnalysisKernels& kernels = trial.kernels().analysis;
      const Prediction prediction = random_prediction(trial, random);
      const PredictedSource frame{random_picture(trial, random, prediction.l0), prediction.l0, prediction.l1,
                                  prediction.step};
      const int cells = cell_grid(frame.source).size();
      const PictureView residual = output_picture(trial, frame.source);
      kernels.measure(trial.queue(), {frame, trial.output<CellStatistics>(cells)});
      kernels.uncoded_residual(trial.queue(), {frame, residual});
      kernels.correct(trial.queue(),
                      {residual, frame.l0, trial.input(random.integers<std::uint8_t>(cells, 0, 255))});
    });
  }
}

TEST(Lookahead, APerfectPredictionIsFreeAndInheritsEverything) {
  check_all_backends(0, [](Trial& trial, Random& random) {
    const PictureView picture = random_picture(trial, random, {nullptr, 16, 16});
    auto* statistics = trial.output<CellStatistics>(4);
    trial.kernels().analysis.measure(trial.queue(), {{picture, picture, picture, 1}, statistics});
    for (const CellStatistics& cell : trial.read(statistics, 4)) {
      EXPECT_EQ(cell.inherited, 65535);
      EXPECT_EQ(cell.inter_bits, 0);
      EXPECT_GT(cell.intra_bits, 16 * 16);
    }
  });
}

}  // namespace
}  // namespace nvc::test
