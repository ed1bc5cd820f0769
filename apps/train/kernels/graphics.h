// Generated pictures of what cameras rarely see: text, line art, patterns, gradients and noise.
#pragma once

#include "apps/train/kernels/grid.h"

namespace nvc::train {

// In 8-bit levels.
struct Colour {
  float y = 0;
  float u = 128;
  float v = 128;

  [[nodiscard]] NVC_INLINE Colour towards(const Colour& other, float share) const {
    return {y + (other.y - y) * share, u + (other.u - u) * share, v + (other.v - v) * share};
  }
};

struct Point {
  float x = 0;
  float y = 0;

  [[nodiscard]] NVC_INLINE float length() const { return sqrtf(x * x + y * y); }
  [[nodiscard]] NVC_INLINE Point operator-(const Point& other) const { return {x - other.x, y - other.y}; }
  [[nodiscard]] NVC_INLINE float distance_to_line(const Point& from, const Point& to) const {
    const Point line = to - from;
    const Point here = *this - from;
    const float along = Math<float>::saturate((here.x * line.x + here.y * line.y) /
                                              (line.x * line.x + line.y * line.y + 1e-6F));
    return (here - Point{line.x * along, line.y * along}).length();
  }
};

enum class Pattern : std::int32_t { kText, kLines, kChecks, kGradient, kFlat, kNoise };

// A rectangle of one pattern, like a window on a screen.
struct Panel {
  Pattern pattern = Pattern::kFlat;
  Point corner;
  Point extent;
  Point scroll;
  Colour paper;
  Colour ink;
  Colour accent;
  float opacity = 1;   // of the paper
  float size = 16;     // of a line of text, a check or a grain
  float stroke = 1;    // the pen's width
  float softness = 1;  // the width of an edge
  float typed = 0;     // how many characters of each paragraph are still missing
  std::uint32_t seed = 0;

  [[nodiscard]] NVC_INLINE Colour paint(const Colour& under, const Point& pixel) const {
    const Point inside = pixel - corner;
    if (inside.x < 0 || inside.y < 0 || inside.x >= extent.x || inside.y >= extent.y) return under;
    const Point at = inside - scroll;
    const Colour dc = under.towards(paper, opacity);
    const auto column = static_cast<int>(floorf(at.x / size));
    const auto row = static_cast<int>(floorf(at.y / size));
    switch (pattern) {
      case Pattern::kText:
        return write_text(dc, at);
      case Pattern::kLines:
        return draw_shapes(dc, at);
      case Pattern::kChecks:
        return ((column + (seed % 3 == 0 ? 0 : row)) & 1) != 0 ? ink : dc;
      case Pattern::kGradient:
        return dc.towards(ink, shade(at));
      case Pattern::kNoise: {
        const std::uint32_t grain = scramble(scramble(seed, row), column);
        return {paper.y + (ink.y - paper.y) * uniform_at(grain, 0),
                paper.u + (ink.u - paper.u) * uniform_at(grain, 1),
                paper.v + (ink.v - paper.v) * uniform_at(grain, 2)};
      }
      default:
        return dc;
    }
  }

 private:
  [[nodiscard]] NVC_INLINE float coverage(float distance) const {
    return Math<float>::saturate((stroke / 2 - distance) / softness + 0.5F);
  }

  [[nodiscard]] NVC_INLINE float shade(const Point& at) const {
    const Point centre{extent.x * uniform_at(seed, 0), extent.y * uniform_at(seed, 1)};
    const float angle = 6.3F * uniform_at(seed, 2);
    const float distance = seed % 3 == 0 ? (at - centre).length() : at.x * cosf(angle) + at.y * sinf(angle);
    const float phase = distance / (32 * size);
    return 2 * Math<float>::abs(phase - floorf(phase) - 0.5F);
  }

  // Letters are made up: a bowl, stems, bars and diagonals on a lattice of three by five points.
  [[nodiscard]] NVC_INLINE float distance_to_letter(std::uint32_t letter, const Point& at,
                                                    float width) const {
    const auto lattice = [&](std::uint32_t x, std::uint32_t y) {
      const Point point{width * (0.14F + 0.3F * static_cast<float>(x)),
                        size * (0.12F + 0.15F * static_cast<float>(y))};
      return seed % 2 == 0 ? point : Point{rintf(point.x), rintf(point.y)};
    };
    const bool round = letter % 5 < 2;
    float distance = 1e3;
    if (round) {
      const Point centre = lattice(1, 3);
      const Point from{(at.x - centre.x) / (0.3F * width), (at.y - centre.y) / (0.19F * size)};
      const bool open = letter % 3 == 0 && from.x > 0.4F && from.y > -0.4F;
      if (!open) distance = Math<float>::abs(from.length() - 1) * 0.31F * width;
    }
    for (int i = 0; i < (round ? 1 : 3); ++i) {
      const std::uint32_t bits = scramble(letter, i);
      const std::uint32_t x = bits % 3;
      const std::uint32_t y = (bits >> 8U) % 3 * 2;
      const std::uint32_t kind = (bits >> 16U) % 5;
      const Point from = kind < 2 ? lattice(0, y) : lattice(x, y % 4);
      const Point to = kind < 2 ? lattice(2, y) : lattice(kind == 4 ? 2 - x : x, 4 + (bits >> 24U) % 8 / 7);
      distance = minimum(distance, at.distance_to_line(from, to));
    }
    return distance;
  }

  [[nodiscard]] NVC_INLINE Colour write_text(const Colour& dc, const Point& at) const {
    const float pitch = size * (0.42F + 0.2F * uniform_at(seed, 0));
    const float width = seed % 2 == 0 ? pitch : rintf(pitch);
    const float column = floorf(at.x / width);
    const float row = floorf(at.y / size);
    const std::uint32_t line = scramble(seed, static_cast<int>(row));
    const std::uint32_t character = scramble(line, static_cast<int>(column));
    const auto length = static_cast<float>(line % 100) - 10 - (line % 7 == 0 ? typed : 0);
    if (column < 1 || column > length || character % 6 == 0) return dc;
    const std::uint32_t letter = scramble(seed, character % 47);
    const bool accented = scramble(~line, static_cast<int>(column / 7)) % 5 == 0;
    return dc.towards(accented ? accent : ink,
                      coverage(distance_to_letter(letter, at - Point{column * width, row * size}, width)));
  }

  [[nodiscard]] NVC_INLINE Colour draw_shapes(Colour colour, const Point& at) const {
    for (std::uint32_t i = 0; i < 4 + seed % 24; ++i) {
      const std::uint32_t shape = scramble(seed, i);
      const auto point = [&](int n) {
        return Point{rintf(extent.x * (1.4F * uniform_at(shape, n) - 0.2F)),
                     rintf(extent.y * (1.4F * uniform_at(shape, n + 1) - 0.2F))};
      };
      const Point from = point(0);
      const Point to = point(2);
      const std::uint32_t kind = shape % 6;
      float distance = at.distance_to_line(from, {kind == 0 ? from.x : to.x, kind == 1 ? from.y : to.y});
      if (kind >= 4) {
        distance = (at - from).length() - 4 * size * uniform_at(shape, 4);
        if (kind == 5)
          colour = colour.towards(accent.towards(paper, uniform_at(shape, 5)), coverage(distance));
      }
      colour = colour.towards(shape % 5 == 0 ? accent : ink, coverage(Math<float>::abs(distance)));
    }
    return colour;
  }
};

}  // namespace nvc::train
