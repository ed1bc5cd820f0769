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
    for (int plane = 0; plane < layout.planes(); ++plane) {
      const int width = layout.plane_width(plane);
      for (int at = 0; at < width * layout.plane_height(plane); ++at) {
        const int value = level(index, plane, at % width, at / width);
        std::memcpy(frame.plane(plane) + at * layout.sample_bytes(), &value, layout.sample_bytes());
      }
    }
  }
  return clip;
}

inline int sample_of(const FrameLayout& layout, const std::uint8_t* samples, int plane, int x, int y) {
  int value = 0;
  std::memcpy(&value,
              samples + layout.plane_offset(plane) + y * layout.row_bytes(plane) + x * layout.sample_bytes(),
              layout.sample_bytes());
  return value;
}

// Slow waves that drift. From frame `first_sharp` until `end_sharp`, a small sharp caption lies over them.
inline Clip make_soft_clip(const FrameLayout& layout, int frames, int first_sharp = 0, int end_sharp = 0) {
  return draw_clip(layout, frames, [&](int frame, int plane, int x, int y) {
    const bool in_caption =
        frame >= first_sharp && frame < end_sharp && plane == 0 && x / 16 == 1 && y / 8 == 1;
    const double across = (x << layout.shift_x(plane)) + 1.3 * frame;
    const double down = (y << layout.shift_y(plane)) - 0.6 * frame;
    const double wave =
        std::sin(across / 13 + plane + 2 * std::sin(down / 23)) * std::cos(down / 11 + std::sin(across / 17));
    const double level = in_caption ? (x * x + y) % 3 == 0 ? 0.1 : 0.9 : 0.5 + wave / (plane == 0 ? 4 : 16);
    return static_cast<int>(std::lround(level * layout.max_value()));
  });
}

// Drifting textures in any layout, with `noise` values of noise. The alpha is a moving disc with a soft edge.
inline Clip make_scene(Random& random, const FrameLayout& layout, int frames, int noise = 0) {
  const Clip textures = make_clip(random, {2 * layout.width, 2 * layout.height, 10}, frames);
  return draw_clip(layout, frames, [&](int frame, int plane, int x, int y) {
    const int largest = layout.max_value();
    if (layout.is_alpha(plane))
      return clamped(
          static_cast<int>((layout.height / 2.0 - std::hypot(x - 10 - 3 * frame, y - layout.height / 2)) *
                           largest / 5),
          0, largest);
    const int value = sample_of(textures.format.layout, textures.frames[frame].data(), 0,
                                (x << layout.shift_x(plane)) + plane * layout.width / 2,
                                (y << layout.shift_y(plane)) + plane * layout.height / 3);
    return clamped(value * largest / 1023 + random.between(-noise, noise), 0, largest);
  });
}

// A white arrow with a soft black edge, whose tip is at (0, 0), over a sample of 8-bit 4:2:0.
inline int under_pointer(int value, int plane, int x, int y) {
  const double inside = std::min({x + 0.5, (y - x) * 0.7, 16.2 - y});
  const int colour = plane > 0 ? 128 : inside > 2 ? 235 : 16;
  return value + static_cast<int>(clamped(inside, 0.0, 1.0) * (colour - value));
}

// That arrow moves by odd steps over a still photo.
inline Clip make_pointer_over_photo(Random& random, const FrameLayout& layout, int frames) {
  const Clip photo = make_scene(random, layout, 1, 2);
  return draw_clip(layout, frames, [&](int frame, int plane, int x, int y) {
    return under_pointer(sample_of(layout, photo.frames[0].data(), plane, x, y), plane,
                         (x << layout.shift_x(plane)) - 10 - 13 * frame,
                         (y << layout.shift_y(plane)) - 5 - 3 * frame);
  });
}

// Lines of three made-up letters, with a cursor that moves on in each frame.
inline Clip make_screen(Random& random, const FrameLayout& layout, int frames) {
  constexpr int kWidth = 11;
  constexpr int kHeight = 17;
  constexpr int kLetters = 3;
  const std::vector<int> dots = random.integers<int>(kLetters * 4 * 6, 0, 1);
  const std::vector<int> text = random.integers<int>(97, 0, kLetters - 1);
  return draw_clip(layout, frames, [&](int frame, int plane, int x, int y) {
    if (layout.is_chroma(plane)) return 128;
    if (y < kHeight && x / kWidth == frame) return 150;
    const int letter = text[(x / kWidth + 23 * (y / kHeight)) % text.size()];
    const int column = x % kWidth / 2;
    const int row = y % kHeight / 2;
    return column < 4 && row < 6 && dots[(letter * 6 + row) * 4 + column] != 0 ? 220 : 30;
  });
}

}  // namespace nvc::test
