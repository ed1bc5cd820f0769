// What a sequence of training pictures shows: footage through a random camera, generated graphics, or both.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "apps/train/data/camera.h"

namespace nvc::train {

class Scene {
 public:
  // For square pictures of this side, at times from 0 to `duration`. Parts of `other` may pass in front.
  Scene(Rng& rng, const ClipView& clip, const ClipView& other, int side, int duration);

  [[nodiscard]] Shot at(int time, Rng& rng) const;
  // Whether it is one test pattern and nothing else.
  [[nodiscard]] bool is_pattern() const { return is_pattern_; }
  [[nodiscard]] bool has_graphics() const {
    return shot_.panel_count > 0 || (background_ && background_->records_screen());
  }

 private:
  // For each frame.
  struct PanelMotion {
    Point drift;
    Point scroll;
    float typing = 0;
    bool whole_pixels = true;
    bool flickers = false;
  };

  void film(Rng& rng, const ClipView& clip, const ClipView& other);
  void grade(Rng& rng);
  void add_panel(Rng& rng, Pattern pattern, bool whole_picture, float opacity);

  float side_;
  int duration_;
  Shot shot_;  // halfway
  bool is_pattern_ = false;
  std::optional<Camera> background_;
  std::vector<Camera> foregrounds_;
  float flicker_ = 0;
  // For each frame.
  float fade_ = 0;
  float fade_level_ = 0;
  std::array<PanelMotion, kMaxPanels> panel_motions_;
};

}  // namespace nvc::train
