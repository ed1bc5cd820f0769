// The fields of a packet and their bytes. See docs/format.md.
#pragma once

#include <optional>

#include "codec/common/keyframe_colour.h"
#include "codec/common/packet.h"
#include "entropy/symbol_store.h"

namespace nvc {

constexpr int kMaxFrameDistance = 64;
constexpr int kMaxMotionBands = 16;

// What a P frame uses in place of a future reference. All but the last are the past reference's own.
enum class SecondReference : std::uint8_t { kItsSecond, kItsPast, kItself };

struct FrameHeader {
  FrameKind kind = FrameKind::kIntra;
  int qp_code = 0;
  int distance = 0;                       // in frames from the past reference; 0: the usual one
  std::int64_t timestamp_offset = 0;      // from the predicted timestamp
  std::optional<SecondReference> second;  // of a P frame
  int motion_bands = 1;                   // only P and B frames can have more
  bool operator==(const FrameHeader&) const = default;
};

struct CodedFrame {
  FrameHeader header;
  std::optional<std::uint16_t> picture_check;
  // An intra frame has either a colour or a base layer: the packet of an intra frame with a colour.
  KeyframeColour colour;
  std::vector<std::uint8_t> base_layer;
  std::optional<std::vector<std::uint8_t>> block_map;
  std::vector<std::uint8_t> motion;
  CodedSymbols symbols;
  bool operator==(const CodedFrame&) const = default;
};

[[nodiscard]] Packet write_packet(const CodedFrame& frame);
// Throws ErrorKind::kDamaged.
[[nodiscard]] CodedFrame parse_packet(const Packet& packet);
[[nodiscard]] CodedFrame parse_base_layer(const CodedFrame& frame);

}  // namespace nvc
