// What a keyframe sets: its DC predictor, and the chroma QP offsets that hold until the next keyframe.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/picture/planes.h"

namespace nvc {

constexpr int kMaxChromaQpOffset = 15;

struct KeyframeParameters {
  std::array<std::uint16_t, kPlanes> dc{};  // 10-bit values
  // Of U and V. Each unit adds an eighth to the plane's gain.
  std::array<std::uint8_t, kPlanes - 1> chroma_qp_offsets{};

  // How many times finer than the luma's the step of plane 1 or 2 is.
  [[nodiscard]] float gain(int plane) const {
    return 1 + static_cast<float>(chroma_qp_offsets.at(plane - 1)) / 8;
  }
  bool operator==(const KeyframeParameters&) const = default;
};

}  // namespace nvc
