// Makes the pictures to train on: warped crops of footage, graphics over them, then colour changes and noise.
#pragma once

#include "apps/train/kernels/graphics.h"
#include "kernels/picture/arithmetic.h"

namespace nvc::train {

constexpr int kMaxPanels = 4;

// A frame of footage as a camera sees it.
struct View {
  FrameView frame;  // of 8 bits, in device memory; optional
  // Where the picture's centre lies in the frame, and where a pixel's step across or down leads.
  Point centre;
  Point across{1, 0};
  Point down{0, 1};
  // A wave that bends it, for motion that is not rigid: in the frame's pixels, and radians for each of them.
  Point ripple;
  Point ripple_frequency;
  float ripple_phase = 0;
  float sharpening = 0;

  // For a pixel that is this far from the picture's centre.
  [[nodiscard]] NVC_INLINE Point in_frame(const Point& offset) const {
    const Point at{centre.x + offset.x * across.x + offset.y * down.x,
                   centre.y + offset.x * across.y + offset.y * down.y};
    const float wave = sinf(at.x * ripple_frequency.x + at.y * ripple_frequency.y + ripple_phase);
    return {at.x + wave * ripple.x, at.y + wave * ripple.y};
  }
};

// Shapes that are fixed to a frame: the places where a sum of waves is positive.
struct Matte {
  static constexpr int kWaves = 5;
  Point frequencies[kWaves];
  float phases[kWaves] = {};
  float level = 0;
  float steepness = 1;

  [[nodiscard]] NVC_INLINE float opacity(const Point& at) const {
    float sum = level;
    // The last two only roughen the edge.
    for (int i = 0; i < kWaves; ++i)
      sum += (i < 3 ? 1 : 0.15F) * sinf(at.x * frequencies[i].x + at.y * frequencies[i].y + phases[i]);
    return Math<float>::saturate(sum * steepness + 0.5F);
  }
};

struct Shot {
  View background;
  View foreground;  // moves by itself, and so covers and uncovers the background
  Matte matte;
  int panel_count = 0;
  Panel panels[kMaxPanels];
  // If set, the picture is like a detail layer of 4:4:4: grey, plus this much of the luma's finest detail.
  float high_pass = 0;
  float gain = 1;
  float lift = 0;
  Point tint{1, 0};  // multiplies the chroma as a complex number
  // Chroma that follows a wave of the luma, and so has its detail and motion.
  Point dye;
  float dye_frequency = 0;
  float dye_phase = 0;
  float noise = 0;  // standard deviations
  float chroma_noise = 0;
  float grain = 0;  // how much of each neighbour's noise a sample shares
  std::uint32_t seed = 0;
};

// A thread makes two by two pixels.
struct Render {
  const Shot* shots;
  int shot_count;
  PictureView output;  // the first

  [[nodiscard]] int count() const { return shot_count * (output.width / 2) * (output.height / 2); }
  NVC_INLINE void operator()(int index) const {
    const Place at = Grid{nullptr, shot_count, output.height / 2, output.width / 2}.place(index);
    const Shot& shot = shots[at.picture];
    const PictureView picture{output.samples + at.picture * output.sample_count(), output.width,
                              output.height};
    const auto emit = [&](int plane, int x, int y, float level) {
      const auto near = [&](int offset) {
        return bell_at(scramble(shot.seed + plane, y * output.width + x + offset));
      };
      const float noise =
          near(0) + shot.grain * (near(1) + near(output.width) + shot.grain * near(output.width + 1));
      const float noisy =
          clamped(level + noise * (plane == 0 ? shot.noise : shot.chroma_noise), 0.0F, 255.0F);
      picture.row(plane, y)[x] = import_sample(static_cast<std::uint8_t>(round_to_int(noisy)));
    };
    const Point corner{static_cast<float>(2 * at.x), static_cast<float>(2 * at.y)};
    const Point middle{corner.x + 0.5F, corner.y + 0.5F};
    const float u = film(shot, 1, middle);
    const float v = film(shot, 2, middle);
    Point chroma;
    for (int i = 0; i < 4; ++i) {
      const int x = 2 * at.x + i % 2;
      const int y = 2 * at.y + i / 2;
      const auto colour_at = [&](int right, int down) {
        const Point pixel{static_cast<float>(x + right), static_cast<float>(y + down)};
        Colour colour{film(shot, 0, pixel), u, v};
        for (int panel = 0; panel < shot.panel_count; ++panel)
          colour = shot.panels[panel].paint(colour, pixel);
        return colour;
      };
      Colour colour = colour_at(0, 0);
      if (shot.high_pass > 0) {
        for (int k = 0; k < 4; ++k) colour.y -= colour_at(k % 2 * (2 - k), (1 - k % 2) * (k - 1)).y / 4;
        colour = {128 + shot.high_pass * colour.y};
      }
      emit(0, x, y, (colour.y - 128) * shot.gain + 128 + shot.lift);
      const float wave = sinf(colour.y * shot.dye_frequency + shot.dye_phase);
      chroma = {chroma.x + (colour.u - 128 + wave * shot.dye.x) / 4,
                chroma.y + (colour.v - 128 + wave * shot.dye.y) / 4};
    }
    emit(1, at.x, at.y, 128 + chroma.x * shot.tint.x - chroma.y * shot.tint.y);
    emit(2, at.x, at.y, 128 + chroma.x * shot.tint.y + chroma.y * shot.tint.x);
  }

 private:
  // Nearly normal: the sum of four random bytes.
  static NVC_INLINE float bell_at(std::uint32_t bits) {
    const std::uint32_t sum = (bits & 255U) + (bits >> 8U & 255U) + (bits >> 16U & 255U) + (bits >> 24U);
    return (static_cast<float>(sum) - 510) * (1 / 147.8F);
  }

  [[nodiscard]] NVC_INLINE float film(const Shot& shot, int plane, const Point& pixel) const {
    const Point offset =
        pixel - Point{static_cast<float>(output.width - 1) / 2, static_cast<float>(output.height - 1) / 2};
    const float behind = sample(shot.background, plane, shot.background.in_frame(offset));
    if (shot.foreground.frame.samples == nullptr) return behind;
    const Point at = shot.foreground.in_frame(offset);
    return behind + (sample(shot.foreground, plane, at) - behind) * shot.matte.opacity(at);
  }

  // Catmull-Rom's, moved away from the B-spline's to sharpen.
  static NVC_INLINE Quad cubic_weights(float t, float sharpening) {
    const auto outer = [&](float d) { return d * d * (d - 1) / 2 + sharpening * d * d * (d / 3 - 0.5F); };
    const auto inner = [&](float d) {
      return (d * d * (3 * d - 5) + 2) / 2 + sharpening * (d * d * (d - 1.5F) + 1.0F / 3);
    };
    return {{outer(1 - t), inner(t), inner(1 - t), outer(t)}};
  }

  static NVC_INLINE int mirrored(int at, int size) {
    if (at >= 0 && at < size) return at;
    const int period = maximum(2 * size - 2, 1);
    at = maximum(at, -at) % period;
    return minimum(at, period - at);
  }

  static NVC_INLINE float sample(const View& view, int plane, Point at) {
    const FrameView& frame = view.frame;
    if (frame.samples == nullptr) return 128;
    if (plane > 0) at = {(at.x - 0.5F) / 2, (at.y - 0.5F) / 2};
    const Point whole{floorf(at.x), floorf(at.y)};
    const Quad across = cubic_weights(at.x - whole.x, view.sharpening);
    const Quad down = cubic_weights(at.y - whole.y, view.sharpening);
    float sum = 0;
    for (int j = 0; j < 4; ++j) {
      const int y = mirrored(static_cast<int>(whole.y) + j - 1, frame.plane_height(plane));
      const std::uint8_t* row = frame.row<std::uint8_t>(plane, y);
      for (int i = 0; i < 4; ++i) {
        const int x = mirrored(static_cast<int>(whole.x) + i - 1, frame.plane_width(plane));
        sum += across[i] * down[j] * static_cast<float>(row[x]);
      }
    }
    return sum;
  }
};

}  // namespace nvc::train
