#include "codec/encoder/exact/scroll_search.h"

#include "tests/support/screen.h"

namespace nvc::test {
namespace {

// Evenly spaced lines of different words beside a margin that stays, with a lossy codec's noise.
Clip make_page(Random& random, int bit_depth, int scroll) {
  constexpr int kPageHeight = 400;
  const std::vector<int> strokes = random.integers<int>(3 * kPageHeight * 64, 0, 1);
  return draw_clip({256, kPageHeight, bit_depth}, 2, [&](int frame, int /*plane*/, int x, int y) {
    const int row = kPageHeight + y + (x >= 64 ? frame * scroll : 0);
    const bool is_ink = row % 16 < 10 && strokes[row * 64 + x / 4] != 0;
    return ((is_ink ? 30 : 230) + random.between(-6, 6)) << (bit_depth - 8);
  });
}

int scroll_of(const Clip& page) {
  return find_scroll(planes_of(page.frames[1], kColour)[0], planes_of(page.frames[0], kColour)[0]);
}

TEST(ScrollSearch, FindsANoisyPageAtAnyDistance) {
  Random random(0);
  for (const int scroll : {1, -16, 131, -290}) {
    for (const int bit_depth : {8, 12}) EXPECT_EQ(scroll_of(make_page(random, bit_depth, scroll)), scroll);
  }
}

TEST(ScrollSearch, FindsNothingOnAStillPage) {
  Random random(1);
  Clip page = make_page(random, 8, 0);
  page.frames[1] = page.frames[0];
  EXPECT_EQ(scroll_of(page), 0);
}

}  // namespace
}  // namespace nvc::test
