// Carries a trained model over to a larger architecture.
#pragma once

#include "apps/train/model/new_model.h"

namespace nvc::train {

// A model with more blocks or latent channels that starts out coding about as `old` does. Throws if the
// architecture differs from the old one's in any other way.
[[nodiscard]] Model grow_model(const Model& old, const Architecture& architecture, std::uint32_t seed);

}  // namespace nvc::train
