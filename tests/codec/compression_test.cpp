// Pins how well each preset compresses. After a change for the better, copy the figures that a failure
// prints.
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

// Two textures move against each other, under a little noise.
Clip make_footage() {
  constexpr FrameLayout kLayout{96, 64};
  Random random(7);
  const Clip back = make_clip(random, kLayout, 17, 2);
  const Clip front = make_clip(random, kLayout, 17, 2);
  return draw_clip(kLayout, 17, [&](int frame, int plane, int x, int y) {
    const int scale = kLayout.width / kLayout.plane_width(plane);
    const bool inside = std::hypot(x * scale - 24 - 3 * frame, y * scale - 30) < 20;
    return (inside ? front : back).frames[frame].plane(plane)[y * kLayout.plane_width(plane) + x];
  });
}

// `psnr` is (6Y + U + V) / 8, in dB.
void expect_compression(const Clip& clip, const EncoderOptions& options, double bytes, double psnr) {
  // A tenth of a dB is worth about this much.
  constexpr double kPercentPerTenth = 2;
  constexpr double kTolerancePercent = 2;
  const Encoding encoding = encode(one_thread_engine(), clip, options);
  const auto found_bytes = static_cast<double>(encoding.stream().size());
  const auto psnr_in = [&](int plane) { return std::min(psnr_of(clip, encoding.pictures, plane), 60.0); };
  const double found_psnr = (6 * psnr_in(0) + psnr_in(1) + psnr_in(2)) / 8;
  const double percent_worse = 100 * (found_bytes / bytes - 1) + 10 * kPercentPerTenth * (psnr - found_psnr);
  EXPECT_TRUE(std::abs(percent_worse) < kTolerancePercent && std::abs(found_psnr - psnr) < 0.5)
      << found_bytes << ", " << found_psnr << " in place of " << bytes << ", " << psnr << ": "
      << percent_worse << "% worse";
}

TEST(Compression, HoldsOnFootage) {
  const Clip clip = make_footage();
  expect_compression(clip, {.preset = Preset::kFast}, 1853, 35.579);
  expect_compression(clip, {.preset = Preset::kMedium}, 2169, 36.751);
  expect_compression(clip, {.preset = Preset::kSlow}, 2112, 36.871);
  expect_compression(clip, {.quality = 75}, 9067, 43.075);
  expect_compression(clip, {.low_delay = true, .preset = Preset::kFast}, 3483, 37.400);
  expect_compression(clip, {.low_delay = true}, 3208, 38.018);
}

TEST(Compression, APanDoesNotPayForItsPadding) {
  Random random(9);
  const Clip scene = make_clip(random, {128, 128}, 1, 12);
  const Clip pan = draw_clip({72, 72}, 17, [&](int frame, int plane, int x, int y) {
    const int shift = plane == 0 ? 2 * frame : frame;
    return sample_of(scene.format.layout, scene.frames[0].data(), plane, x + shift, y + shift);
  });
  expect_compression(pan, {.quality = 60}, 5440, 39.813);
}

TEST(Compression, HoldsOnAScreen) {
  Random random(8);
  expect_compression(make_screen(random, {160, 96}, 3), {}, 234, 60);
}

}  // namespace
}  // namespace nvc::test
