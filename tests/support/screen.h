// Generated clips that no camera would make.
#pragma once

#include "tests/support/coding.h"

namespace nvc::test {

// `level(frame, plane, x, y)` gives each sample.
inline Clip draw_clip(const FrameLayout& layout, int frames,
                      const std::function<int(int, int, int, int)>& level) {
  Clip clip{{.layout = layout}};
  for (int index = 0; index < frames; ++index) {
    Frame& frame = clip.frames.emplace_back(Frame::allocate(layout));
    frame.timestamp = index;
    for (int plane = 0; plane < 3; ++plane) {
      const int width = layout.plane_width(plane);
      for (int at = 0; at < width * layout.plane_height(plane); ++at) {
        const int value = level(index, plane, at % width, at / width);
        std::memcpy(frame.plane(plane) + at * layout.sample_bytes(), &value, layout.sample_bytes());
      }
    }
  }
  return clip;
}

// Lines of three made-up letters, with a cursor that moves on in each frame.
inline Clip make_screen(Random& random, const FrameLayout& layout, int frames) {
  constexpr int kWidth = 11;
  constexpr int kHeight = 17;
  constexpr int kLetters = 3;
  const std::vector<int> dots = random.integers<int>(kLetters * 4 * 6, 0, 1);
  const std::vector<int> text = random.integers<int>(97, 0, kLetters - 1);
  return draw_clip(layout, frames, [&](int frame, int plane, int x, int y) {
    if (plane > 0) return 128;
    if (y < kHeight && x / kWidth == frame) return 150;
    const int letter = text[(x / kWidth + 23 * (y / kHeight)) % text.size()];
    const int column = x % kWidth / 2;
    const int row = y % kHeight / 2;
    return column < 4 && row < 6 && dots[(letter * 6 + row) * 4 + column] != 0 ? 220 : 30;
  });
}

}  // namespace nvc::test
