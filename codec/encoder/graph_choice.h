// Compute follows bits: the frames that hold the most of a mini-GOP's bits for their work move up a class.
#pragma once

#include <span>
#include <vector>

#include "codec/encoder/gop.h"

namespace nvc {

// The graph of each frame. `bits` are forecasts, or empty if there are none.
[[nodiscard]] std::vector<int> choose_graphs(const Model& model, std::span<const PlannedFrame> mini_gop,
                                             std::span<const double> bits, Preset preset);

}  // namespace nvc
