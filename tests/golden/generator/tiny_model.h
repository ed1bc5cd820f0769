// An untrained model of a few kilobytes that has every operation of the graph.
#pragma once

#include "nn/model.h"

namespace nvc::test {

// It compresses nothing, but codes and decodes like any other, and quickly.
[[nodiscard]] Model make_tiny_model(bool depth_conv = false);

}  // namespace nvc::test
