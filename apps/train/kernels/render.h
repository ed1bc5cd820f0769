// Makes the pictures to train on: warped crops of footage, graphics over them, then colour changes and noise.
#pragma once

#include "apps/train/kernels/graphics.h"
#include "kernels/picture/arithmetic.h"

namespace nvc::train {

constexpr int kMaxPanels = 4;

// Over a frame, in radians for each of its pixels.
struct Wave {
  Point frequency;
  float phase = 0;

  [[nodiscard]] NVC_INLINE float at(const Point& place) const {
    return sinf(place.x * frequency.x + place.y * frequency.y + phase);
  }
};

// A frame of footage as a camera sees it. Lengths are in the frame's pixels.
struct View {
  // Two bend it, for parallax and limbs. The third is fine and quick, as on water or leaves.
  static constexpr int kRipples = 3;
  struct Ripple {
    Wave wave;
    Point height;
  };

  FrameView frame;  // of 8 bits, in device memory; optional
  // Where the picture's centre lies in the frame, and where a pixel's step across or down leads.
  Point centre;
  Point across{1, 0};
  Point down{0, 1};
  Ripple ripples[kRipples];
  Wave shadows;
  float shade = 0;  // their share of the luma
  Point blur;       // how far it moves while the shutter is open
  float sharpening = 0;

  // For a pixel that is this far from the picture's centre.
  [[nodiscard]] NVC_INLINE Point in_frame(const Point& offset) const {
    Point at{centre.x + offset.x * across.x + offset.y * down.x,
             centre.y + offset.x * across.y + offset.y * down.y};
    float last = 1;
    for (int i = 0; i < kRipples; ++i) {
      const auto& [wave, height] = ripples[i];
      if (height.x == 0) continue;
      // The fine one comes in patches, which the others also bend.
      last = wave.at(at) * (i + 1 == kRipples ? Math<float>::saturate(last + 0.5F) : 1);
      at = {at.x + last * height.x, at.y + last * height.y};
    }
    return at;
  }
};

// Shapes that are fixed to a frame: the places where a sum of waves is positive.
struct Matte {
  static constexpr int kWaves = 5;
  Wave waves[kWaves];
  float level = 0;
  float key = 0;  // adds the frame's own luma, for shapes as fine as twigs and hair
  float steepness = 1;
  float peak = 1;  // less for glass and smoke

  [[nodiscard]] NVC_INLINE float opacity(const Point& at, float luma) const {
    float sum = level + key * (luma - 128);
    // The last two only roughen the edge.
    for (int i = 0; i < kWaves; ++i) sum += (i < 3 ? 1 : 0.15F) * waves[i].at(at);
    return peak * Math<float>::saturate(sum * steepness + 0.5F);
  }
};

constexpr int kMaxForegrounds = 2;

struct Shot {
  View background;
  // Each moves by itself, and so covers and uncovers what lies behind. The first is in front.
  struct Foreground {
    View view;
    Matte matte;
  };
  int foreground_count = 0;
  Foreground foregrounds[kMaxForegrounds];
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
    float sum = 0;
    float rest = 1;
    for (int i = 0; i < shot.foreground_count && rest > 0; ++i) {
      const auto& [view, matte] = shot.foregrounds[i];
      const Point at = view.in_frame(offset);
      const float share = rest * matte.opacity(at, matte.key == 0 ? 0 : bilinear(view.frame, 0, at));
      if (share > 0) sum += share * expose(view, plane, at);
      rest -= share;
    }
    return rest > 0 ? sum + rest * expose(shot.background, plane, shot.background.in_frame(offset)) : sum;
  }

  static NVC_INLINE float expose(const View& view, int plane, Point at) {
    if (view.frame.samples == nullptr) return 128;
    const float light = plane == 0 && view.shade > 0 ? 1 + view.shade * view.shadows.at(at) : 1;
    const float scale = plane == 0 ? 1 : 0.5F;
    if (plane > 0) at = {(at.x - 0.5F) / 2, (at.y - 0.5F) / 2};
    const float length = Math<float>::max(Math<float>::abs(view.blur.x), Math<float>::abs(view.blur.y));
    if (length * scale < 1.5F) return light * bicubic(view, plane, at);
    const int taps = minimum(static_cast<int>(length * scale / 1.5F) + 1, 6);
    float sum = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const float along = scale * ((static_cast<float>(tap) + 0.5F) / static_cast<float>(taps) - 0.5F);
      sum += bilinear(view.frame, plane, {at.x + along * view.blur.x, at.y + along * view.blur.y});
    }
    return light * sum / static_cast<float>(taps);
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

  // A separable filter whose taps lie evenly around a place.
  template <int kTaps>
  static NVC_INLINE float filtered(const FrameView& frame, int plane, const Point& whole, const Quad& across,
                                   const Quad& down) {
    float sum = 0;
    for (int j = 0; j < kTaps; ++j) {
      const int y = mirrored(static_cast<int>(whole.y) + j + 1 - kTaps / 2, frame.plane_height(plane));
      const std::uint8_t* row = frame.row<std::uint8_t>(plane, y);
      for (int i = 0; i < kTaps; ++i) {
        const int x = mirrored(static_cast<int>(whole.x) + i + 1 - kTaps / 2, frame.plane_width(plane));
        sum += across[i] * down[j] * static_cast<float>(row[x]);
      }
    }
    return sum;
  }

  static NVC_INLINE float bilinear(const FrameView& frame, int plane, const Point& at) {
    const Point whole{floorf(at.x), floorf(at.y)};
    const auto [x, y] = at - whole;
    return filtered<2>(frame, plane, whole, {{1 - x, x}}, {{1 - y, y}});
  }

  static NVC_INLINE float bicubic(const View& view, int plane, const Point& at) {
    const Point whole{floorf(at.x), floorf(at.y)};
    return filtered<4>(view.frame, plane, whole, cubic_weights(at.x - whole.x, view.sharpening),
                       cubic_weights(at.y - whole.y, view.sharpening));
  }
};

}  // namespace nvc::train
