// The check that tells whether a decoded picture is the encoder's. See docs/format.md.
#pragma once

#include "codec/common/frame.h"

namespace nvc {

[[nodiscard]] std::uint64_t picture_hash(const Frame& frame);
// A packet carries the low 16 bits. In version 2 `context` is the frame's distance from its keyframe, so that
// a frame in the wrong place fails too. In version 1 it is this result for the frame before, or 0.
[[nodiscard]] std::uint64_t picture_check(std::uint64_t context, std::uint64_t hash);

}  // namespace nvc
