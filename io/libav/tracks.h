// Tracks and their packets from and to libav's, without decoding.
#pragma once

#include "io/libav/common.h"

namespace nvc::libav {

// Sound is timed in samples, whatever the stream's time base.
[[nodiscard]] Track track_of(const AVStream& stream);
// The track may come from anywhere. An unknown codec, or one of another kind, becomes none.
[[nodiscard]] Owned<AVCodecParameters> parameters_of(const Track& track);

// With the packet's own times, and track 0.
[[nodiscard]] TrackPacket copy_packet(const AVPacket& packet);
[[nodiscard]] Owned<AVPacket> make_packet(const TrackPacket& packet);

void set_extradata(AVCodecParameters& coded, std::span<const std::uint8_t> bytes);

}  // namespace nvc::libav
