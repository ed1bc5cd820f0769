// Shares an exact layer's blocks with the networks, whose own blocks are larger.
#pragma once

#include "codec/encoder/exact/mode_choice.h"

namespace nvc {

// A flag for each of the networks' blocks that they can skip.
[[nodiscard]] std::vector<std::uint8_t> unneeded_blocks(const ExactMap& map);

// Gives each of those to the networks or to the palette model as a whole. Copies stay.
void align_with_networks(ExactMap& map);

// What a map's palette blocks gave in a trial.
struct PaletteTrial {
  HostPlanes decoded;
  std::vector<int> spent;  // by block, in 16ths of a bit
};

// Gives the networks those of their blocks in which they are likely to have the lower rate-distortion cost.
// `step` is in 8-bit values.
void leave_costly_blocks(const ExactSources& sources, const PaletteTrial& trial, float step, ExactMap& map);

// Gives the networks the palette blocks of alpha that lie in one of theirs with nothing opaque or clear in
// it.
void leave_soft_blocks(const ExactSources& sources, ExactMap& map);

}  // namespace nvc
