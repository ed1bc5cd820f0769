#include "kernels/search/global_flow.h"
#include "tests/support/harness.h"
#include "tests/support/motion.h"

namespace nvc::test {
namespace {

GlobalMotion random_global_motion(Random& random, int range) {
  GlobalMotion motion;
  for (auto& component : motion.coefficients) {
    for (std::int32_t& coefficient : component) coefficient = random.between(-range, range);
  }
  return motion;
}

// Noise, or black and white alone, which drives the sums furthest; or a texture, in which cells do match.
PictureView some_picture(Trial& trial, Random& random, const Texture& texture, const CellGrid& grid) {
  const int width = grid.width * kCellSize;
  const int height = grid.height * kCellSize;
  std::vector<Sample> samples = texture.picture(width, height, random.between(-3, 3), 0);
  const int kind = random.between(0, 3);
  for (Sample& sample : samples) {
    if (kind == 0) sample = static_cast<Sample>(random.between(0, kSampleMax));
    if (kind == 1) sample = sample < kSampleGrey ? 0 : kSampleMax;
  }
  return {trial.input(samples), width, height};
}

TEST(MotionDerivation, IsTheSameOnEveryBackEnd) {
  for (int seed = 0; seed < 24; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const DerivationKernels& kernels = trial.kernels().derivation;
      const CellGrid grid{random.pick({2, 6, 10, 38}), random.pick({2, 8, 10})};
      const bool two = !random.one_in(4);
      const int range = random.pick({3, 12, 60, kMaxVector});
      const Texture texture(random);
      const PictureView l0 = some_picture(trial, random, texture, grid);
      const PictureView l1 = some_picture(trial, random, texture, grid);
      const MatchedField projected{trial.output<MatchedCell>(grid.size()), grid};
      const MatchedField matched{trial.output<MatchedCell>(grid.size()), grid};
      const MotionCell* const parent = trial.input(random_field(random, grid.width, grid.height, two, range));
      ProjectArgs project{random.one_in(8) ? nullptr : parent,
                          projected,
                          {},
                          random.one_in(2),
                          random.one_in(2),
                          random.one_in(4),
                          two};
      const int largest_scale = random.pick({1, 1, 128}) << ProjectArgs::kScaleBits;
      for (int k = 0; k < 4; ++k)
        project.scales[k / 2][k % 2] = random.between(-largest_scale, largest_scale);
      kernels.project(trial.queue(), project);
      kernels.match(trial.queue(), {projected, matched, l0, l1});
      auto* const temporal = trial.output<MotionCell>(grid.size());
      kernels.smooth(trial.queue(), {matched, temporal, two});

      const GlobalMotion motion = random_global_motion(random, 2 * range);
      auto* const global = trial.output<MotionCell>(grid.size());
      kernels.global_field(trial.queue(), {motion, global, grid, two, two});
      GlobalFlowArgs flow{
          motion, {grid, random.between(1, 3)}, some_picture(trial, random, texture, grid), l0, l1, two};
      flow.output = trial.output<MatchedCell>(flow.grid().size());
      trial.kernels().analysis.global_flow(trial.queue(), flow);

      auto* const field =
          trial.input_and_output(random_field(random, grid.width, grid.height, two, range, kMotionOrigins));
      kernels.resolve(trial.queue(),
                      {{temporal, global}, field, trial.output<MotionCell>(grid.size()), grid});
      for (const MotionCell& cell : trial.read(field, grid.size()))
        ASSERT_TRUE(within_vector_range(cell) && cell.origin == MotionOrigin::kZero &&
                    (two || cell.mode == MotionMode::kL0));
    });
  }
}

// The parent is a P frame, and its right half came 32 pixels from the right.
TEST(MotionDerivation, ProjectionPutsAMovingEdgeHalfWay) {
  check_all_backends(1, [](Trial& trial, Random& /*random*/) {
    constexpr CellGrid kGrid{16, 1};
    constexpr int kHalf = 1 << (ProjectArgs::kScaleBits - 1);
    std::vector parent(kGrid.width, make_cell(MotionMode::kL0, 128, 0, 0, 0));
    std::fill_n(parent.begin(), 8, make_cell(MotionMode::kL0, 126, 0, 0, 0));
    const MatchedField output{trial.output<MatchedCell>(kGrid.size()), kGrid};
    trial.kernels().derivation.project(
        trial.queue(), {trial.input(parent), output, {{kHalf, -kHalf}}, true, false, false, true});
    const std::vector<MatchedCell> cells = trial.read(output.cells, kGrid.size());
    EXPECT_TRUE(cells[9].motion == make_cell(MotionMode::kBoth, 63, 0, -63, 0));
    EXPECT_TRUE(cells[10].motion == make_cell(MotionMode::kBoth, 64, 0, -64, 0));
  });
}

TEST(MotionDerivation, MatchingMendsWrongVectors) {
  check_all_backends(2, [](Trial& trial, Random& random) {
    constexpr CellGrid kGrid{10, 10};
    constexpr int kMiddle = 55;
    const Texture texture(random);
    const auto view = [&](int x, int y) {
      return PictureView{trial.input(texture.picture(80, 80, x, y)), 80, 80};
    };
    // All are half a pixel off, and one is far off.
    std::vector cells(kGrid.size(), MatchedCell{make_cell(MotionMode::kBoth, 10, -2, -10, 2)});
    cells[kMiddle] = {make_cell(MotionMode::kBoth, -30, 20, 30, -20)};
    const MatchedField matched{trial.output<MatchedCell>(kGrid.size()), kGrid};
    auto* const output = trial.output<MotionCell>(kGrid.size());
    trial.kernels().derivation.match(trial.queue(),
                                     {{trial.input(cells), kGrid}, matched, view(-8, 4), view(8, -4)});
    trial.kernels().derivation.smooth(trial.queue(), {matched, output, true});
    const std::vector<MotionCell> field = trial.read(output, kGrid.size());
    const MotionCell& cell = field[kMiddle];
    EXPECT_NEAR(cell.l0_x, 8, 1);
    EXPECT_NEAR(cell.l0_y, -4, 1);
    EXPECT_TRUE(cell == make_cell(MotionMode::kBoth, cell.l0_x, cell.l0_y, -cell.l0_x, -cell.l0_y));
    EXPECT_EQ(field[50].mode, MotionMode::kL0) << "its L1 vector leaves the picture";
  });
}

}  // namespace
}  // namespace nvc::test
