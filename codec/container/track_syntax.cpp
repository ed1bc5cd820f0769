// The bytes of tracks, their packets, tags and chapters.
#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "codec/common/packet_spool.h"
#include "codec/container/container_layout.h"

namespace nvc::container {
namespace {

constexpr std::array kTrackNumbers{&Track::sample_rate,     &Track::channels,      &Track::bits_per_sample,
                                   &Track::block_bytes,     &Track::frame_samples, &Track::delay_samples,
                                   &Track::preroll_samples, &Track::bit_rate};

// A static dictionary, as in HPACK: these cost one byte.
constexpr std::array<std::string_view, 11> kWords{
    "default",      "language",     "und",           "eng",     "title",   "handler_name",
    "VideoHandler", "SoundHandler", "creation_time", "encoder", "timecode"};

enum Entry : std::uint8_t { kTagEntry, kRoleEntry, kSideDataEntry, kEntryKinds };

// In the low bits of a packet's size. Version 1 has the first two.
constexpr std::uint64_t kHasTiming = 1;
constexpr std::uint64_t kHasSkips = 2;
constexpr std::uint64_t kHasSideData = 4;
constexpr int kFlagBits = 3;

// A packet that follows the one before without a gap, and is as long, needs no timing of its own.
struct Timing {
  std::int64_t timestamp = 0;
  std::int64_t duration = 0;
};

// A word's number, or the dictionary's size plus a length. `kind` shares that varint.
void write_text(ByteWriter& out, std::string_view text, std::uint64_t kinds = 1, std::uint64_t kind = 0) {
  const std::size_t word = std::ranges::find(kWords, text) - kWords.begin();
  out.varint((word < kWords.size() ? word : kWords.size() + text.size()) * kinds + kind);
  if (word == kWords.size()) out.append(text);
}

std::string read_text(ByteReader& in, std::uint64_t code) {
  return code < kWords.size() ? std::string(kWords[code]) : in.take_copy<std::string>(code - kWords.size());
}

void write_packet(ByteWriter& out, const TrackPacket& packet, Timing& expected) {
  const bool timing = packet.timestamp != expected.timestamp || packet.duration != expected.duration;
  const bool skips = packet.skip_start != 0 || packet.skip_end != 0;
  out.varint(packet.bytes.size() << kFlagBits | (timing ? kHasTiming : 0) | (skips ? kHasSkips : 0) |
             (packet.side_data.empty() ? 0 : kHasSideData));
  if (timing) {
    out.signed_varint(packet.timestamp - expected.timestamp);
    out.varint(packet.duration);
  }
  if (skips) {
    out.varint(packet.skip_start);
    out.varint(packet.skip_end);
  }
  if (!packet.side_data.empty()) out.append_sized(pack_properties({.side_data = packet.side_data}));
  out.append(packet.bytes);
  expected = {packet.timestamp + packet.duration, packet.duration};
}

TrackPacket read_packet(ByteReader& in, int flag_bits, std::size_t track, Timing& expected) {
  const std::uint64_t sized = in.varint();
  const std::uint64_t flags = sized % (1U << flag_bits);
  TrackPacket packet{track, expected.timestamp, expected.duration};
  if ((flags & kHasTiming) != 0) {
    packet.timestamp += std::clamp(in.signed_varint(), -4 * kMaxTime, 4 * kMaxTime);
    packet.duration = static_cast<std::int64_t>(in.varint_up_to(kMaxTime));
  }
  if ((flags & kHasSkips) != 0) {
    packet.skip_start = in.varint_up_to(UINT32_MAX);
    packet.skip_end = in.varint_up_to(UINT32_MAX);
  }
  if ((flags & kHasSideData) != 0) {
    ByteReader entries(in.take(in.varint()));
    packet.side_data = parse_properties(entries).side_data;
  }
  packet.bytes = in.take_copy(sized >> flag_bits);
  if (!is_valid_time(packet.timestamp)) throw Error(ErrorKind::kDamaged, "a packet's time is out of range");
  expected = {packet.timestamp + packet.duration, packet.duration};
  return packet;
}

}  // namespace

std::vector<std::uint8_t> pack_properties(const Properties& properties) {
  ByteWriter out;
  for (const Tag& tag : properties.tags) {
    write_text(out, tag.key, kEntryKinds, kTagEntry);
    write_text(out, tag.value);
  }
  for (const std::string& role : properties.roles) write_text(out, role, kEntryKinds, kRoleEntry);
  for (const SideData& data : properties.side_data) {
    write_text(out, data.type, kEntryKinds, kSideDataEntry);
    out.append_sized(data.bytes);
  }
  return out.release();
}

Properties parse_properties(ByteReader& in) {
  Properties properties;
  while (in.remaining() > 0) {
    const std::uint64_t code = in.varint();
    std::string name = read_text(in, code / kEntryKinds);
    if (code % kEntryKinds == kTagEntry) {
      properties.tags.push_back({std::move(name), read_text(in, in.varint())});
    } else if (code % kEntryKinds == kRoleEntry) {
      properties.roles.push_back(std::move(name));
    } else {
      properties.side_data.push_back({std::move(name), in.take_copy(in.varint())});
    }
  }
  return properties;
}

std::vector<std::uint8_t> pack_chapter(const Chapter& chapter) {
  ByteWriter out;
  write_rational(out, chapter.time_base);
  out.signed_varint(chapter.start);
  out.signed_varint(chapter.end);
  out.append(pack_properties({.tags = chapter.tags}));
  return out.release();
}

Chapter parse_chapter(ByteReader& in) {
  return {read_rational(in), in.signed_varint(), in.signed_varint(), parse_properties(in).tags};
}

// Version 2 only adds to the end, and leaves the language, the title and the default flag to the properties.
std::vector<std::uint8_t> pack_track(const Track& track) {
  ByteWriter out;
  out.append_sized(track.codec);
  out.u16(0);
  write_rational(out, track.time_base);
  for (const auto field : kTrackNumbers) out.varint(std::max(0, track.*field));
  out.varint(track.channel_mask);
  out.u8(0);
  out.append_sized(holds_file(track) ? std::span<const std::uint8_t>() : track.setup);
  out.u8(static_cast<std::uint8_t>(track.kind));
  out.varint(std::max(0, track.width));
  out.varint(std::max(0, track.height));
  out.varint(track.codec_tag);
  out.append(pack_properties(track.properties));
  return out.release();
}

Track parse_track(ByteReader& in) {
  Track track{.codec = in.take_copy<std::string>(in.varint())};
  for (const char* key : {"language", "title"}) {
    if (auto text = in.take_copy<std::string>(in.varint()); !text.empty())
      track.properties.tags.push_back({key, std::move(text)});
  }
  track.time_base = read_rational(in);
  for (const auto field : kTrackNumbers) track.*field = read_int32(in);
  track.channel_mask = in.varint();
  if ((in.u8() & 1) != 0) track.properties.roles.emplace_back("default");
  track.setup = in.take_copy(in.varint());
  if (in.remaining() == 0) return track;
  const auto kind = static_cast<TrackKind>(in.u8());
  track.kind = kind <= TrackKind::kFrameData ? kind : TrackKind::kData;
  track.width = read_int32(in);
  track.height = read_int32(in);
  track.codec_tag = in.varint_up_to(UINT32_MAX);
  track.properties = parse_properties(in);
  return track;
}

std::vector<std::uint8_t> pack_run(std::span<const TrackPacket> packets) {
  ByteWriter out;
  out.varint(packets.front().track);
  Timing expected;
  for (const TrackPacket& packet : packets) write_packet(out, packet, expected);
  return out.release();
}

void parse_run(std::span<const std::uint8_t> payload, int version, std::size_t tracks,
               const TrackSink& sink) {
  ByteReader in(payload);
  const std::uint64_t track = in.varint();
  if (track >= tracks) throw Error(ErrorKind::kDamaged, "a packet has no track");
  for (Timing expected; in.remaining() > 0;) {
    TrackPacket packet = read_packet(in, version == 1 ? kFlagBits - 1 : kFlagBits, track, expected);
    if (sink) sink(std::move(packet));
  }
}

void check_packet(const TrackPacket& packet, std::size_t tracks) {
  if (packet.track >= tracks) throw Error(ErrorKind::kUsage, "a packet has no track");
  if (footprint(packet) > kMaxTrackPacketBytes + kRunBytes)
    throw Error(ErrorKind::kUsage, fmt::format("a packet has over {} MiB", kMaxTrackPacketBytes >> 20));
  if (!is_valid_time(packet.timestamp) || packet.duration < 0 || packet.duration > kMaxTime)
    throw Error(ErrorKind::kUsage, "a packet's time is out of range");
}

}  // namespace nvc::container
