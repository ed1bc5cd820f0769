// Side data from and to libav's, in layouts that do not change with its version. docs/media.md lists them.
#pragma once

#include "io/libav/common.h"

namespace nvc::libav {

// What an entry describes: all of a track, one packet of a copied track, or one coded frame.
enum class Scope { kTrack, kPacket, kFrame };

[[nodiscard]] std::vector<SideData> side_data_of(const AVStream& stream);
[[nodiscard]] std::vector<SideData> side_data_of(const AVPacket& packet);
[[nodiscard]] std::vector<SideData> side_data_of(const AVFrame& frame, Scope scope);

// These ignore an entry of an unknown type or a wrong size.
void add_side_data(AVStream& stream, const SideData& entry);
void add_side_data(AVPacket& packet, const SideData& entry);

// In libav's own layout. Empty if there is none.
[[nodiscard]] std::span<const std::uint8_t> stream_side_data(const AVStream& stream,
                                                             AVPacketSideDataType type);
void add_stream_side_data(AVStream& stream, AVPacketSideDataType type, std::span<const std::uint8_t> bytes);

// libav's AVDynamicHDRPlus as the bits of SMPTE ST 2094-40, from application_version on.
[[nodiscard]] std::vector<std::uint8_t> pack_hdr10_plus(std::span<const std::uint8_t> structure);

}  // namespace nvc::libav
