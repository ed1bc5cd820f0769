// Cuts the other tracks' packets to a span of time without decoding them.
#pragma once

#include "codec/common/track.h"

namespace nvc {

struct TimeSpan {
  Rational time_base;
  std::int64_t from = -kMaxTime;
  std::int64_t to = kMaxTime;
};

// How long before a cut a decoder must start, in this time base, to get the first samples right.
[[nodiscard]] std::int64_t preroll_of(const Track& track, Rational time_base);

// The samples of an audio packet that are played, in a time base of one sample.
[[nodiscard]] TimeSpan audible_span(const TrackPacket& packet, const Track& track);

// False if nothing of the packet is left. Audio keeps its times and gets skipped samples; with `preroll`,
// the packets that a decoder needs before the span stay too. Subtitles and data get shorter times.
[[nodiscard]] bool trim_packet(TrackPacket& packet, const Track& track, const TimeSpan& span,
                               bool preroll = false);

[[nodiscard]] inline bool has_samples(const Track& track) {
  return track.kind == TrackKind::kAudio && track.sample_rate > 0;
}

}  // namespace nvc
