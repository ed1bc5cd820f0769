// Offers an exact layer's vectors to the networks' motion search, which seldom finds a long scroll of text
// itself.
#pragma once

#include <span>

#include "codec/syntax/exact/exact_map.h"
#include "kernels/motion/field.h"

namespace nvc {

// `hints` is a result of MotionSearch, in host memory.
void add_motion_hints(const ExactMap& map, std::span<MotionCell> hints);

}  // namespace nvc
