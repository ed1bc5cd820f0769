// The model that training starts from when there is none to resume.
#pragma once

#include "apps/train/model/architecture.h"
#include "nn/model.h"

namespace nvc::train {

// Untrained: a DCT codec, with networks that add little to it.
[[nodiscard]] Model new_model(const Architecture& architecture, std::uint32_t seed);

}  // namespace nvc::train
