// Writes a stream whose audio stands beside its video, however long the encoder holds frames back.
#pragma once

#include <deque>

#include "codec/container.h"

namespace nvc {

// Audio is written in runs, which cost fewer bytes: before each keyframe, and after at most this many
// packets.
constexpr int kPacketsBetweenAudio = 8;

class StreamWriter {
 public:
  StreamWriter(ByteSink sink, const StreamHeader& header, std::span<const std::uint8_t> model_file = {});

  // Tells of a frame that goes into the encoder, before it does, and of the audio that came with it.
  void announce(std::int64_t timestamp) { timestamps_.push_back(timestamp); }
  void add_audio(std::vector<AudioPacket> packets);
  void write(const Packet& packet);
  void finish(std::int64_t last_duration);

  [[nodiscard]] std::int64_t frames_written() const { return container_.frames_written(); }
  [[nodiscard]] std::int64_t bytes_written() const { return container_.bytes_written(); }
  // Without the header, the model and the audio.
  [[nodiscard]] std::int64_t video_bytes() const { return video_bytes_; }

 private:
  ContainerWriter container_;
  AudioQueue audio_;
  std::deque<std::int64_t> timestamps_;
  std::int64_t video_bytes_ = 0;
};

}  // namespace nvc
