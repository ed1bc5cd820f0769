// What the container's writer and reader agree on.
#pragma once

#include <array>

#include "codec/container/container.h"
#include "entropy/bytes.h"

namespace nvc::container {

constexpr std::array<std::uint8_t, 4> kMagic{0x8A, 'N', 'V', 'C'};

// A record starts with a packet's length. No packet is empty, so zero announces a type byte instead.
constexpr std::uint8_t kTypedRecord = 0;
constexpr std::uint8_t kKeyframeRecord = 'K';
constexpr std::uint8_t kCutKeyframeRecord = 'k';  // is hidden, or follows hidden frames
constexpr std::uint8_t kHiddenRecord = 'h';
constexpr std::uint8_t kHeaderCopyRecord = 'H';
constexpr std::uint8_t kFileRecord = 'F';
constexpr std::uint8_t kModelRecord = 'M';
constexpr std::uint8_t kEndRecord = 'E';
// A reader may pass over unknown records above this type.
constexpr std::uint8_t kTrackRecord = 0x80;
// Follows a keyframe's type byte.
constexpr std::array<std::uint8_t, 2> kSyncTail{0xB7, 0x9E};

// The header's copy starts this far past the header: beyond one disk block, unless the stream is shorter.
constexpr std::int64_t kLeastCopyDistance = 4096;
constexpr std::int64_t kMostCopyDistance = 1 << 20;
// Damage costs a whole record, so a run of packets ends once it has this many bytes.
constexpr std::size_t kRunBytes = 1 << 16;
constexpr std::size_t kMaxEndBytes = 0xFFFF;
// The end record always lies within this many bytes of the end.
constexpr std::int64_t kTailBytes = kMaxEndBytes + 7;
constexpr std::int64_t kMaxFrames = std::int64_t{1} << 56;
constexpr std::size_t kMaxIndexEntries = 4096;

[[nodiscard]] inline bool is_valid_time(std::int64_t time) { return time >= -kMaxTime && time <= kMaxTime; }
// Its `setup` may be large, and has a record of its own.
[[nodiscard]] inline bool holds_file(const Track& track) {
  return track.kind == TrackKind::kAttachment || track.kind == TrackKind::kVideo;
}

std::int32_t read_int32(ByteReader& in);
Rational read_rational(ByteReader& in);
void write_rational(ByteWriter& out, Rational value);

// Adds the payload's length, the payload and the checksum to a record's leading bytes.
[[nodiscard]] std::vector<std::uint8_t> make_record(std::span<const std::uint8_t> lead,
                                                    std::span<const std::uint8_t> payload);
[[nodiscard]] inline std::vector<std::uint8_t> make_record(std::uint8_t type,
                                                           std::span<const std::uint8_t> payload) {
  return make_record(std::array{kTypedRecord, type}, payload);
}

// These are the payloads and chunks, without their framing.
[[nodiscard]] std::vector<std::uint8_t> pack_header(const StreamHeader& header);
[[nodiscard]] StreamHeader parse_header(std::span<const std::uint8_t> payload);
[[nodiscard]] std::vector<std::uint8_t> pack_end(const StreamEnd& end);
[[nodiscard]] StreamEnd parse_end(std::span<const std::uint8_t> payload);
[[nodiscard]] std::vector<std::uint8_t> pack_properties(const Properties& properties);
[[nodiscard]] Properties parse_properties(ByteReader& in);
[[nodiscard]] std::vector<std::uint8_t> pack_chapter(const Chapter& chapter);
[[nodiscard]] Chapter parse_chapter(ByteReader& in);
[[nodiscard]] std::vector<std::uint8_t> pack_track(const Track& track);
[[nodiscard]] Track parse_track(ByteReader& in);
// A run is packets of one track, and has at least one.
[[nodiscard]] std::vector<std::uint8_t> pack_run(std::span<const TrackPacket> packets);
void parse_run(std::span<const std::uint8_t> payload, int version, std::size_t tracks, const TrackSink& sink);

// Throws ErrorKind::kUsage unless a stream with so many tracks can carry it.
void check_packet(const TrackPacket& packet, std::size_t tracks);

}  // namespace nvc::container
