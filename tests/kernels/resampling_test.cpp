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
  // Calls visit(plane, the sample's place in the pass's direction, the sample).
  void for_each(PictureView view, std::vector<Sample>& samples,
                const std::function<void(int, int, Sample&)>& visit) const {
    view.samples = samples.data();
    for (int plane = 0; plane < kPlanes; ++plane) {
      const int columns = view.plane_width(plane);
      for (int at = 0; at < columns * view.plane_height(plane); ++at)
        visit(plane, across ? at % columns : at / columns, view.row(plane, 0)[at]);
    }
  }
  [[nodiscard]] int extent() const { return across ? width : height; }
  std::vector<Sample> run(Trial& trial, const std::vector<Sample>& samples) const {
    ResampleArgs args{source(), result(), extent(), doubles, across};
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
      pass.for_each(pass.source(), samples, [&](int plane, int place, Sample& sample) {
        if (place >= plane_extent(pass.extent(), plane)) sample = 77;
      });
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
      pass.for_each(pass.source(), samples, [&](int plane, int place, Sample& sample) {
        sample = static_cast<Sample>(wave(plane + place));
      });
      std::vector<Sample> resampled = pass.run(trial, samples);
      const double stride = pass.doubles ? 0.5 : 2;
      double worst = 0;
      pass.for_each(pass.result(), resampled, [&](int plane, int place, Sample& sample) {
        const double in_source = (place + 0.5) * stride - 0.5;
        if (in_source > 8 && in_source < plane_extent(pass.extent(), plane) - 9)
          worst = std::max(worst, std::abs(sample - wave(plane + in_source)));
      });
      // A shift by a quarter of a sample would leave 375.
      EXPECT_LT(worst, 200);
    });
  }
}

}  // namespace
}  // namespace nvc::test
