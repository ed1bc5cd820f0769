// What the container's writer and reader agree on.
#pragma once

#include <array>

#include "codec/container/container.h"

namespace nvc::container {

constexpr std::array<std::uint8_t, 4> kMagic{0x8A, 'N', 'V', 'C'};

// A record starts with a packet's length. No packet is empty, so zero announces a type byte instead.
constexpr std::uint8_t kTypedRecord = 0;
constexpr std::uint8_t kKeyframeRecord = 'K';
constexpr std::uint8_t kEndRecord = 'E';
constexpr std::uint8_t kModelRecord = 'M';
// A reader may pass over unknown records from this type on.
constexpr std::uint8_t kFirstSkippableRecord = 0x80;
constexpr std::uint8_t kAudioRecord = 0x80;
constexpr std::array<std::uint8_t, 2> kEndLead{kTypedRecord, kEndRecord};
constexpr std::array<std::uint8_t, 4> kSyncMarker{kTypedRecord, kKeyframeRecord, 0xB7, 0x9E};

constexpr std::size_t kMaxHeaderBytes = 0xFFFF;
constexpr std::size_t kMaxEndBytes = 0xFFFF;
constexpr std::size_t kMaxSkippedBytes = std::size_t{1} << 24;
constexpr std::size_t kMaxAudioBytes = std::size_t{1} << 21;
constexpr std::int64_t kMaxFrames = std::int64_t{1} << 56;
constexpr std::size_t kMaxIndexEntries = 4096;

constexpr std::uint16_t kCrcStart = 0xFFFF;
// CRC-16/IBM-3740: polynomial 0x1021, highest bit first.
[[nodiscard]] std::uint16_t crc16(std::span<const std::uint8_t> bytes, std::uint16_t crc = kCrcStart);

// Adds the payload's length, the payload and the checksum to a record's leading bytes.
[[nodiscard]] std::vector<std::uint8_t> make_record(std::span<const std::uint8_t> lead,
                                                    std::span<const std::uint8_t> payload);

// These are the payloads, without their framing.
[[nodiscard]] std::vector<std::uint8_t> pack_header(const StreamHeader& header);
[[nodiscard]] StreamHeader parse_header(std::span<const std::uint8_t> payload);
[[nodiscard]] std::vector<std::uint8_t> pack_end(const StreamEnd& end);
[[nodiscard]] StreamEnd parse_end(std::span<const std::uint8_t> payload);
[[nodiscard]] std::vector<std::uint8_t> pack_audio_track(const Track& track);
[[nodiscard]] Track parse_audio_track(std::span<const std::uint8_t> chunk);
// As many payloads as the packets need.
[[nodiscard]] std::vector<std::vector<std::uint8_t>> pack_audio(const std::vector<TrackPacket>& packets,
                                                                std::size_t tracks);
[[nodiscard]] std::vector<TrackPacket> parse_audio(std::span<const std::uint8_t> payload, std::size_t tracks);

}  // namespace nvc::container
