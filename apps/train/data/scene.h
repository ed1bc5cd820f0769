// What a sequence of training pictures shows: footage through a random camera, generated graphics, or both.
#pragma once

#include <array>

#include "apps/train/data/rng.h"
#include "apps/train/kernels/render.h"

namespace nvc::train {

// A clip's frames lie back to back in device memory.
struct ClipView {
  FrameView first;
  int length = 1;
};

class Scene {
 public:
  // For square pictures of this side, at times from 0 to `duration`.
  Scene(Rng& rng, const ClipView& clip, int side, int duration);

  [[nodiscard]] Shot at(int time, Rng& rng) const;
  // Whether it is one test pattern and nothing else.
  [[nodiscard]] bool is_pattern() const { return is_pattern_; }

 private:
  // For each frame.
  struct PanelMotion {
    Point drift;
    Point scroll;
    float typing = 0;
    bool whole_pixels = true;
    bool flickers = false;
  };

  void film(Rng& rng);
  void move_camera(Rng& rng);
  void grade(Rng& rng);
  void add_panel(Rng& rng, Pattern pattern, bool whole_picture, float opacity);

  ClipView clip_;
  float side_;
  int duration_;
  Shot shot_;  // halfway
  bool is_pattern_ = false;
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
  float fade_ = 0;
  float fade_level_ = 0;
  std::array<PanelMotion, kMaxPanels> panel_motions_;
};

}  // namespace nvc::train
