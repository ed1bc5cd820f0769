#include "kernels/search/padding.h"

#include "tests/support/harness.h"
#include "tests/support/motion.h"

namespace nvc::test {
namespace {

TEST(Padding, LeavesThePictureAndFadesIntoThePrediction) {
  for (int seed = 0; seed < 16; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const int width = random.pick({1, 16, 23, 40, 131});
      const int height = random.pick({1, 8, 17, 44});
      const int fade = random.pick({1, 8});
      PictureView before{nullptr, padded(width), padded(height)};
      auto samples = random.integers<Sample>(before.sample_count(), 0, kSampleMax);
      before.samples = samples.data();
      const auto copy_of = [&](const std::vector<Sample>& values) {
        return PictureView{trial.input_and_output(values), before.width, before.height};
      };
      const PictureView picture = copy_of(samples);
      trial.kernels().analysis.blend_padding(
          trial.queue(), {picture, copy_of(std::vector<Sample>(samples.size(), 3000)),
                          copy_of(std::vector<Sample>(samples.size(), 5000)), width, height, fade});
      std::vector<Sample> blended = trial.read(picture.samples, samples.size());
      const PictureView after{blended.data(), before.width, before.height};
      for (int plane = 0; plane < kPlanes; ++plane) {
        for (int at = 0; at < before.plane_width(plane) * before.plane_height(plane); ++at) {
          const int x = at % before.plane_width(plane);
          const int y = at / before.plane_width(plane);
          const int edge_x = std::min(x, plane_extent(width, plane) - 1);
          const int edge_y = std::min(y, plane_extent(height, plane) - 1);
          const double away = std::max(x - edge_x, y - edge_y) * (plane == 0 ? 1 : 2);
          const double wanted =
              std::lerp(before.row(plane, edge_y)[edge_x], 4000, std::min(away / fade, 1.0));
          ASSERT_LT(std::abs(after.row(plane, y)[x] - wanted), 1) << plane << ' ' << x << ' ' << y;
        }
      }
    });
  }
}

TEST(Padding, CellsRepeatTheNearestInThePicture) {
  for (int seed = 0; seed < 16; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const int width = random.pick({1, 9, 16, 24, 600});
      const int height = random.pick({8, 9, 32, 36});
      const CellGrid cells = cell_grid({nullptr, padded(width), padded(height)});
      const auto before = random_field(random, cells.width, cells.height, true, kMaxVector);
      MotionCell* const field = trial.input_and_output(before);
      trial.kernels().analysis.extend_field(trial.queue(), {field, width, height});
      const std::vector<MotionCell> after = trial.read(field, before.size());
      for (int at = 0; at < cells.size(); ++at) {
        const int x = std::min(at % cells.width * kCellSize, width - 1) / kCellSize;
        const int y = std::min(at / cells.width * kCellSize, height - 1) / kCellSize;
        ASSERT_EQ(after[at], before[y * cells.width + x]) << at;
      }
    });
  }
}

}  // namespace
}  // namespace nvc::test
