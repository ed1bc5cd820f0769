// Which blocks of a frame are better off with their prediction.
#pragma once

#include "codec/syntax/block_map.h"

namespace nvc {

// Sets the map's copies, from what ImprovementArgs found for the cells of the picture.
void choose_copies(std::span<const float> improvements, const PictureView& picture, BlockMap& map);

// Copies the blocks whose cells have less than `least` of what ProspectArgs found, if that spares the network
// most of the picture.
void choose_mosaic(std::span<const float> prospects, const PictureView& picture, float least, BlockMap& map);

}  // namespace nvc
