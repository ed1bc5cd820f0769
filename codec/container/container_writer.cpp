#include <fmt/core.h>

#include <utility>

#include "codec/container/container_layout.h"

namespace nvc {

using namespace container;

std::size_t max_packet_bytes(const FrameLayout& layout) {
  const std::size_t bytes_per_pixel = layout.is_basic() ? 6 : 16;
  return bytes_per_pixel * layout.width * layout.height + (std::size_t{1} << 20);
}

ContainerWriter::ContainerWriter(ByteSink sink, const StreamHeader& header,
                                 std::span<const std::uint8_t> model_file)
    : sink_(std::move(sink)), packet_limit_(max_packet_bytes(header.format.layout)) {
  const std::vector<std::uint8_t> payload =
      pack_header({header.model_hash, header.format, header.metadata, !model_file.empty()});
  ByteWriter lead;
  lead.append(kMagic);
  lead.u8(kContainerVersion);
  emit(make_record(lead.bytes(), payload));
  header_bytes_ = offset_;
  header_copy_ = make_record(kHeaderCopyRecord, payload);
  const std::vector<Track>& tracks = header.metadata.tracks;
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    if (!holds_file(tracks[track])) continue;
    ByteWriter file;
    file.varint(track);
    file.append(tracks[track].setup);
    emit(make_record(kFileRecord, file.bytes()));
  }
  if (!model_file.empty()) emit(make_record(kModelRecord, model_file));
}

void ContainerWriter::write(const Packet& packet, bool hidden) {
  if (packet.bytes.empty() || packet.bytes.size() > packet_limit_) {
    throw Error(ErrorKind::kUsage,
                fmt::format("a packet has {} bytes, not 1 to {}", packet.bytes.size(), packet_limit_));
  }
  if (end_.frames == 0 && !packet.keyframe)
    throw Error(ErrorKind::kUsage, "a stream must start with a keyframe");
  ByteWriter lead;
  if (packet.keyframe) {
    const bool is_cut = hidden || end_.hidden > 0;
    lead.append(std::array{kTypedRecord, is_cut ? kCutKeyframeRecord : kKeyframeRecord});
    lead.append(kSyncTail);
    // GOPs are closed, so the packets before a keyframe are the frames before it.
    lead.varint(end_.frames);
    if (is_cut) lead.varint(2 * end_.hidden + (hidden ? 1 : 0));
  } else if (hidden) {
    lead.append(std::array{kTypedRecord, kHiddenRecord});
  }
  const std::int64_t offset = emit(make_record(lead.bytes(), packet.bytes));
  if (packet.keyframe) index_keyframe(offset);
  ++end_.frames;
  if (hidden) ++end_.hidden;
}

void ContainerWriter::write_run(std::span<const TrackPacket> packets) {
  if (!packets.empty()) emit(make_record(kTrackRecord, pack_run(packets)));
}

void ContainerWriter::finish(std::int64_t last_duration, const std::optional<Interleaving>& interleaving) {
  if (last_duration < 0) throw Error(ErrorKind::kUsage, "the last frame's duration is negative");
  end_.last_duration = last_duration;
  end_.interleaving = interleaving;
  emit(make_record(kEndRecord, pack_end(end_)), true);
}

// Returns the record's offset.
std::int64_t ContainerWriter::emit(std::span<const std::uint8_t> record, bool is_last) {
  const std::int64_t distance = offset_ - header_bytes_;
  if (!header_copy_.empty() &&
      (is_last || distance >= kLeastCopyDistance || distance + std::ssize(record) > kMostCopyDistance)) {
    sink_(header_copy_);
    offset_ += std::ssize(std::exchange(header_copy_, {}));
  }
  sink_(record);
  return std::exchange(offset_, offset_ + std::ssize(record));
}

// A full index drops every second entry, so memory stays constant however long the stream is.
void ContainerWriter::index_keyframe(std::int64_t offset) {
  if (keyframes_++ % index_stride_ != 0) return;
  std::vector<KeyframeEntry>& index = end_.index;
  if (index.size() == kMaxIndexEntries) {
    for (std::size_t i = 0; i < index.size() / 2; ++i) index[i] = index[2 * i];
    index.resize(index.size() / 2);
    index_stride_ *= 2;
  }
  index.push_back({end_.frames, offset, end_.hidden});
}

}  // namespace nvc
