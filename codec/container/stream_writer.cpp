#include "codec/container/stream_writer.h"

namespace nvc {

StreamWriter::StreamWriter(ByteSink sink, const StreamHeader& header,
                           std::span<const std::uint8_t> model_file)
    : container_(std::move(sink), header, model_file), audio_(header.audio, header.format.time_base) {
  if (!header.audio.empty()) clock_.emplace(header.format);
}

void StreamWriter::add_audio(TrackPacket packet) {
  audio_.push(std::move(packet));
  if (audio_.is_full()) container_.write_audio(audio_.take_all());
}

void StreamWriter::write(const Packet& packet) {
  if (clock_) {
    // All frames whose packets have come, or that they leapt over, lie before the next keyframe.
    const std::int64_t time = clock_->timestamp_of(packet);
    latest_time_ = packet.keyframe ? time : std::max(latest_time_, time);
    if (packet.keyframe || container_.frames_written() % kPacketsBetweenAudio == 0)
      container_.write_audio(audio_.take_before(latest_time_));
  }
  container_.write(packet);
}

void StreamWriter::finish(std::int64_t last_duration) {
  container_.write_audio(audio_.take_all());
  container_.finish(last_duration);
}

}  // namespace nvc
