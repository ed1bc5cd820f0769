// Programs save each image of a series in the smallest format that holds it, so the first one may be grey or
// opaque while later ones are not.
#pragma once

#include <atomic>
#include <vector>

#include "io/libav/common.h"

namespace nvc::libav {

// The first image's layout, with the colour, depth and alpha that any of the others has.
[[nodiscard]] FrameLayout widen_to_images(FrameLayout layout, const AVCodecParameters& coded,
                                          const std::vector<std::string>& images,
                                          const std::atomic<bool>* cancel);

}  // namespace nvc::libav
