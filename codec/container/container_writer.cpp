#include <fmt/core.h>

#include "codec/container/container_layout.h"
#include "entropy/bytes.h"

namespace nvc {

std::size_t max_packet_bytes(const FrameLayout& layout) {
  return std::size_t{6} * layout.width * layout.height + (std::size_t{1} << 20);
}

ContainerWriter::ContainerWriter(ByteSink sink, StreamHeader header, std::span<const std::uint8_t> model_file)
    : sink_(std::move(sink)),
      packet_limit_(max_packet_bytes(header.format.layout)),
      audio_tracks_(header.audio.size()) {
  header.has_model = !model_file.empty();
  ByteWriter lead;
  lead.append(container::kMagic);
  lead.u8(kContainerVersion);
  emit(container::make_record(lead.bytes(), container::pack_header(header)));
  if (header.has_model)
    emit(container::make_record(std::array{container::kTypedRecord, container::kModelRecord}, model_file));
}

void ContainerWriter::write(const Packet& packet) {
  if (packet.bytes.empty() || packet.bytes.size() > packet_limit_) {
    throw Error(ErrorKind::kUsage,
                fmt::format("a packet has {} bytes, not 1 to {}", packet.bytes.size(), packet_limit_));
  }
  if (end_.frames == 0 && !packet.keyframe)
    throw Error(ErrorKind::kUsage, "a stream must start with a keyframe");
  ByteWriter lead;
  if (packet.keyframe) {
    index_keyframe();
    lead.append(container::kSyncMarker);
    // Segments are closed, so the packets before a keyframe are the frames shown before it.
    lead.varint(end_.frames);
  }
  emit(container::make_record(lead.bytes(), packet.bytes));
  ++end_.frames;
}

void ContainerWriter::write_audio(const std::vector<TrackPacket>& packets) {
  for (const auto& payload : container::pack_audio(packets, audio_tracks_))
    emit(container::make_record(std::array{container::kTypedRecord, container::kAudioRecord}, payload));
}

void ContainerWriter::finish(std::int64_t last_duration) {
  if (last_duration < 0) throw Error(ErrorKind::kUsage, "the last frame's duration is negative");
  end_.last_duration = last_duration;
  emit(container::make_record(container::kEndLead, container::pack_end(end_)));
}

void ContainerWriter::emit(std::span<const std::uint8_t> bytes) {
  sink_(bytes);
  offset_ += std::ssize(bytes);
}

// A full index drops every second entry, so memory stays constant however long the stream is.
void ContainerWriter::index_keyframe() {
  if (keyframes_++ % index_stride_ != 0) return;
  std::vector<KeyframeEntry>& index = end_.index;
  if (index.size() == container::kMaxIndexEntries) {
    for (std::size_t i = 0; i < index.size() / 2; ++i) index[i] = index[2 * i];
    index.resize(index.size() / 2);
    index_stride_ *= 2;
  }
  index.push_back({end_.frames, offset_});
}

}  // namespace nvc
