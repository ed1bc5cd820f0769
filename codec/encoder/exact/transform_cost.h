// Estimates what a block would cost the networks, by what it would cost a transform coder.
#pragma once

#include "codec/encoder/exact/mode_choice.h"

namespace nvc {

// In bits, with its errors at their price. `step` is in the planes' own values.
[[nodiscard]] float transform_cost(const ExactSources& sources, const ExactMap& map, int block, float step);

}  // namespace nvc
