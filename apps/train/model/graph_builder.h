// The network's design.
#pragma once

#include "apps/train/model/architecture.h"

namespace nvc::train {

// Throws unless the codec can run each of them.
[[nodiscard]] std::vector<Graph> build_graphs(const Architecture& architecture);

}  // namespace nvc::train
