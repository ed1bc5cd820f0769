// The whole range of qualities, on pictures unlike any footage.
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

void expect_quality_rises(const Clip& clip) {
  std::size_t last_size = 0;
  double last_psnr = 0;
  for (int quality = 0; quality <= kMaxQuality; quality += 20) {
    const Encoding encoding = encode(fastest_engine(), clip, {.quality = quality});
    const std::size_t size = encoding.stream().size();
    EXPECT_TRUE(size > std::exchange(last_size, size) || is_lossless(clip, encoding.pictures)) << quality;
    const double psnr = psnr_of(clip, encoding.pictures, 0);
    EXPECT_GE(psnr, std::exchange(last_psnr, psnr)) << quality;
    for (int plane = 0; quality == kMaxQuality && plane < 3; ++plane)
      EXPECT_GT(psnr_of(clip, encoding.pictures, plane), 48) << plane;
  }
}

constexpr FrameLayout kPatternLayout{64, 48};

TEST(Quality, RisesOnFullRangeNoise) {
  Random random(0);
  expect_quality_rises(
      draw_clip(kPatternLayout, 3, [&](int, int, int, int) { return random.between(0, 255); }));
}

TEST(Quality, RisesOnCheckerboards) {
  for (const int side : {1, 8}) {
    SCOPED_TRACE(side);
    expect_quality_rises(draw_clip(kPatternLayout, 3, [&](int, int plane, int x, int y) {
      return plane > 0 ? 128 : (x / side + y / side) % 2 * 255;
    }));
  }
}

TEST(Quality, RisesOnText) {
  Random random(1);
  expect_quality_rises(make_screen(random, kPatternLayout, 3));
}

}  // namespace
}  // namespace nvc::test
