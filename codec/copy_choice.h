// Which blocks of a coded frame are better off with their prediction.
#pragma once

#include "codec/block_map.h"

namespace nvc {

// Sets the map's copies, from what ImprovementArgs found for the cells of the picture.
void choose_copies(std::span<const float> improvements, const PictureView& picture, BlockMap& map);

}  // namespace nvc
