// A random camera that films footage again: it crops, zooms, turns, moves and bends it.
#pragma once

#include <array>

#include "apps/train/data/rng.h"
#include "apps/train/kernels/render.h"

namespace nvc::train {

// A clip's frames lie back to back in device memory.
struct ClipView {
  FrameView first;
  int length = 1;
  bool is_drawn = false;  // a screenshot
};

inline Point moved(const Point& from, const Point& velocity, float time, bool whole_pixels) {
  const Point to{from.x + velocity.x * time, from.y + velocity.y * time};
  return whole_pixels ? Point{std::round(to.x), std::round(to.y)} : to;
}

// Its direction is random, and its frequency about this one.
[[nodiscard]] Wave random_wave(Rng& rng, float frequency);

class Camera {
 public:
  // For square pictures of this side, at times from 0 to `duration`. What is in the foreground moves
  // more.
  Camera(Rng& rng, const ClipView& clip, int side, int duration, bool in_foreground = false);

  [[nodiscard]] View at(int time, Rng& rng) const;
  // Whether it shows a screenshot pixel for pixel, and at most scrolls it.
  [[nodiscard]] bool records_screen() const { return records_screen_; }

 private:
  void move(Rng& rng, bool in_foreground);
  void bend(Rng& rng, bool in_foreground);

  ClipView clip_;
  int duration_;
  bool records_screen_;
  View view_;       // halfway
  int stride_ = 1;  // in frames
  int first_frame_ = 0;
  bool backwards_ = false;
  float zoom_ = 1;
  float angle_ = 0;
  float mirror_ = 1;
  // For each frame.
  Point pan_;
  float turn_ = 0;
  float dolly_ = 0;
  float shake_ = 0;
  float focus_ = 0;
  Point sway_;  // a swing to and fro, on top of the pan
  float sway_speed_ = 0;
  float shutter_ = 0;
  std::array<float, View::kRipples> ripple_speeds_{};
  float shadow_speed_ = 0;
};

}  // namespace nvc::train
