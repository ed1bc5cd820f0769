// Finds where a frame's changed blocks occur exactly, in its references or earlier in itself.
#pragma once

#include "codec/common/host_plane.h"
#include "codec/syntax/exact/exact_map.h"

namespace nvc {

struct VectorCandidates {
  std::vector<ExactVector> popular;                // worth a try for any block, best first
  std::vector<std::vector<ExactVector>> by_block;  // where its own hash occurs
};

// The pictures are the first planes of the sources, by ExactSource; a missing one has no bytes. `changed`
// lists blocks of the map. Hashes may collide, so compare the samples.
[[nodiscard]] VectorCandidates find_vectors(const std::array<HostPlane, kExactSources>& pictures,
                                            const ExactMap& map, const std::vector<int>& changed);

}  // namespace nvc
