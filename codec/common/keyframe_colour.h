// A keyframe's flat prediction, and the chroma steps that hold until the next keyframe.
#pragma once

#include <array>

#include "kernels/picture/view.h"

namespace nvc {

constexpr int kMaxChromaBoost = 15;

struct KeyframeColour {
  std::array<std::uint16_t, 3> ground{};  // 10-bit levels
  std::array<std::uint8_t, 2> chroma_boosts{};

  // How many times finer the step of plane 1 or 2 is.
  [[nodiscard]] float gain(int plane) const {
    return 1 + static_cast<float>(chroma_boosts.at(plane - 1)) / 8;
  }
  bool operator==(const KeyframeColour&) const = default;
};

// The picture is in host memory, and the step in 8-bit levels.
[[nodiscard]] KeyframeColour choose_keyframe_colour(const PictureView& picture, float step);

}  // namespace nvc
