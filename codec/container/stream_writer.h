// Writes a stream whose audio stands beside its video, however long the encoder holds frames back.
#pragma once

#include "codec/container/container.h"
#include "codec/container/packet_clock.h"

namespace nvc {

// Audio is written in runs, which cost fewer bytes: before each keyframe, and after at most this many
// packets.
constexpr int kPacketsBetweenAudio = 8;

class StreamWriter {
 public:
  StreamWriter(ByteSink sink, const StreamHeader& header, std::span<const std::uint8_t> model_file = {});

  // Before the packet of the first frame that starts after it.
  void add_audio(TrackPacket packet);
  void write(const Packet& packet);
  void finish(std::int64_t last_duration);

 private:
  ContainerWriter container_;
  TrackQueue audio_;
  std::optional<PacketClock> clock_;  // only with audio
  std::int64_t latest_time_ = 0;      // since the last keyframe
};

}  // namespace nvc
