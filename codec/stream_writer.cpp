#include "codec/stream_writer.h"

namespace nvc {

StreamWriter::StreamWriter(ByteSink sink, const StreamHeader& header,
                           std::span<const std::uint8_t> model_file)
    : container_(std::move(sink), header, model_file), audio_(header.audio, header.format.time_base) {}

void StreamWriter::add_audio(std::vector<AudioPacket> packets) {
  for (AudioPacket& packet : packets) audio_.push(std::move(packet));
  if (audio_.is_full()) container_.write_audio(audio_.take_all());
}

void StreamWriter::write(const Packet& packet) {
  // The packets before a keyframe are the frames shown before it, so there the two orders agree.
  if (!timestamps_.empty()) {
    if (packet.keyframe || frames_written() % kPacketsBetweenAudio == 0)
      container_.write_audio(audio_.take_before(timestamps_.front()));
    timestamps_.pop_front();
  }
  const std::int64_t start = bytes_written();
  container_.write(packet);
  video_bytes_ += bytes_written() - start;
}

void StreamWriter::finish(std::int64_t last_duration) {
  container_.write_audio(audio_.take_all());
  container_.finish(last_duration);
}

}  // namespace nvc
