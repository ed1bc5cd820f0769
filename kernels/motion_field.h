// Motion, as a raster of one vector pair per cell.
#pragma once

#include "kernels/portable.h"

namespace nvc {

enum class MotionMode : std::int16_t { kBoth, kPast, kFuture };

// Quarter-pel vectors into both references. A one-sided cell mirrors its vector into the unused slot.
// All zero bytes is the cell of an intra frame.
struct alignas(4) MotionCell {
  std::int16_t past_x = 0;
  std::int16_t past_y = 0;
  std::int16_t future_x = 0;
  std::int16_t future_y = 0;
  MotionMode mode = MotionMode::kBoth;
  std::int16_t padding = 0;
};
static_assert(sizeof(MotionCell) == 12);

}  // namespace nvc
