#include "kernels/picture/resampling.h"

#include <cmath>

#include "tests/support/harness.h"

namespace nvc::test {
namespace {

struct Pass {
  int width;  // of the source, without its padding
  int height;
  bool doubles;
  bool across;

  [[nodiscard]] PictureView source() const { return {nullptr, padded(width), padded(height)}; }
  [[nodiscard]] PictureView result() const {
    const auto resampled = [&](int extent) { return padded(doubles ? 2 * extent : ceil_div(extent, 2)); };
    return {nullptr, across ? resampled(width) : padded(width), across ? padded(height) : resampled(height)};
  }
  std::vector<Sample> run(Trial& trial, const std::vector<Sample>& samples) const {
    ResampleArgs args{source(), result(), across ? width : height, doubles, across};
    args.from.samples = trial.input(samples);
    args.to.samples = trial.output<Sample>(args.to.sample_count());
    trial.kernels().layers.resample(trial.queue(), args);
    return trial.read(args.to.samples, args.to.sample_count());
  }
};

TEST(Resampling, IsAlikeOnEveryBackEndAndReadsNoPadding) {
  for (int seed = 0; seed < 48; ++seed) {
    check_all_backends(seed, [&](Trial& trial, Random& random) {
      const Pass pass{random.pick({1, 16, 23, 96, 201, 336}), random.pick({1, 8, 17, 45}), seed % 2 == 0,
                      seed % 4 < 2};
      // The extremes overshoot most.
      auto samples = random.integers<Sample>(pass.source().sample_count(), -kSampleMax, 2 * kSampleMax);
      for (Sample& sample : samples) sample = clamped<Sample>(sample, 0, kSampleMax);
      const std::vector<Sample> first = pass.run(trial, samples);
      const PictureView view{samples.data(), pass.source().width, pass.source().height};
      for (int plane = 0; plane < kPlanes; ++plane) {
        for (int at = 0; at < view.plane_width(plane) * view.plane_height(plane); ++at) {
          const int place = pass.across ? at % view.plane_width(plane) : at / view.plane_width(plane);
          if (place >= plane_extent(pass.across ? pass.width : pass.height, plane))
            view.row(plane, 0)[at] = 77;
        }
      }
      EXPECT_EQ(pass.run(trial, samples), first);
    });
  }
}

TEST(Resampling, KeepsASlowWaveInItsPlace) {
  const auto wave = [](double position) { return 8000 + 6000 * std::sin(position / 4); };
  for (int seed = 0; seed < 4; ++seed) {
    check_all_backends(seed, [&](Trial& trial, Random& /*random*/) {
      const Pass pass{160, 160, seed % 2 == 0, seed < 2};
      std::vector<Sample> samples(pass.source().sample_count());
      const PictureView source{samples.data(), 160, 160};
      for (int plane = 0; plane < kPlanes; ++plane) {
        const int side = source.plane_width(plane);
        for (int at = 0; at < side * side; ++at)
          source.row(plane, 0)[at] = static_cast<Sample>(wave(plane + (pass.across ? at % side : at / side)));
      }
      std::vector<Sample> resampled = pass.run(trial, samples);
      const PictureView result{resampled.data(), pass.result().width, pass.result().height};
      for (int plane = 0; plane < kPlanes; ++plane) {
        for (int at = 12; at < (pass.across ? result.plane_width(plane) : result.plane_height(plane)) - 12;
             ++at) {
          const double place = (at + 0.5) * (pass.doubles ? 0.5 : 2) - 0.5;
          // A shift by a quarter of a sample would leave 375.
          ASSERT_NEAR(pass.across ? result.row(plane, 3)[at] : result.row(plane, at)[3], wave(plane + place),
                      200);
        }
      }
    });
  }
}

}  // namespace
}  // namespace nvc::test
