// The skip decision: which blocks of a frame are better off with their prediction.
#pragma once

#include "codec/syntax/block_map.h"

namespace nvc {

// A figure of each of the picture's cells, added up over each block.
[[nodiscard]] std::vector<float> block_sums(std::span<const float> cells, const PictureView& picture);

// Sets the map's skip flags, by rate-distortion cost, from what CodingGainArgs found for the cells of the
// picture.
void choose_skips(std::span<const float> gains, const PictureView& picture, BlockMap& map);

// Skips the blocks whose cells have less than `least` of what CodedEnergyArgs found, if that spares the
// network most of the picture.
void choose_active_blocks(std::span<const float> energies, const PictureView& picture, float least,
                          BlockMap& map);

// The same for a detail layer, where the network takes at most this share of the blocks.
void choose_detail_blocks(std::span<const float> energies, const PictureView& picture, float share,
                          BlockMap& map);

}  // namespace nvc
