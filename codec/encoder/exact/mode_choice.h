// Chooses each block's mode and vector in an exact layer.
#pragma once

#include "codec/syntax/exact/exact_layer.h"

namespace nvc {

// Of one plane group, by ExactSource. Blocks are matched between sources, since decoded samples need not
// repeat.
struct ExactSources {
  std::array<HostPlanes, kExactSources> originals;  // empty where unknown
  std::array<HostPlanes, kExactSources> decoded;    // not its own
  float tolerance = 0;                              // the most mean squared error that a copy may inherit
  bool keeps_ends = false;                          // and none where the original is 0 or the largest value
  bool is_rgb = false;

  [[nodiscard]] const HostPlanes& own() const { return originals.back(); }
  [[nodiscard]] bool must_keep(int value) const {
    return keeps_ends && (value == 0 || value == own()[0].max_value());
  }
};

// A block's samples in one plane, or all of them.
struct BlockArea {
  explicit BlockArea(const HostPlane& whole) : width(whole.width), height(whole.height) {}
  BlockArea(const HostPlane& plane, const ExactMap& map, int block)
      : x(block % map.columns * kExactBlock >> plane.shift_x),
        y(block / map.columns * kExactBlock >> plane.shift_y),
        width(minimum(kExactBlock >> plane.shift_x, plane.width - x)),
        height(minimum(kExactBlock >> plane.shift_y, plane.height - y)) {}
  int x = 0;
  int y = 0;
  int width;
  int height;
};

[[nodiscard]] inline std::int64_t squared_error(const HostPlane& a, const HostPlane& b,
                                                const BlockArea& area) {
  std::int64_t sum = 0;
  for (int y = area.y; y < area.y + area.height; ++y) {
    for (int x = area.x; x < area.x + area.width; ++x) {
      const std::int64_t difference = a.at(x, y) - b.at(x, y);
      sum += difference * difference;
    }
  }
  return sum;
}

// Blocks that are neither copies nor drawn get the mode `otherwise`. Without `searches`, all vectors are
// zero. A network block may have a vector, as a hint for the motion search.
[[nodiscard]] ExactMap choose_exact_modes(const ExactSources& sources, ExactMode otherwise, bool searches);

}  // namespace nvc
