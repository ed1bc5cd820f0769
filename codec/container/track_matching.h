// Decides which tracks of several streams continue each other.
#pragma once

#include "codec/common/track.h"

namespace nvc {

// One in which times of both bases are whole, or else the finer one.
[[nodiscard]] Rational common_time_base(Rational a, Rational b);

// Why the two cannot share a decoder. Empty if they can.
[[nodiscard]] std::string audio_mismatch(const Track& joined, const Track& track);

// Returns the place in `joined` of each of `tracks`, and makes the track there fit both. Tracks without a
// match are added. Audio takes the place of other audio even if the two cannot share a decoder.
[[nodiscard]] std::vector<std::size_t> merge_tracks(std::vector<Track>& joined,
                                                    const std::vector<Track>& tracks);

}  // namespace nvc
