#include "codec/syntax/packet_syntax.h"

#include <utility>

#include "entropy/bytes.h"

namespace nvc {
namespace {

enum Flags : std::uint8_t {
  kKindBits = 3,
  kHasReferences = 1 << 2,
  kHasBaseLayer = kHasReferences,  // in an intra frame
  kHasTimestampOffset = 1 << 3,
  kHasPictureCheck = 1 << 4,
  kHasUnskippedPasses = 1 << 5,
  kHasLanes = 1 << 6,
  kHasBlockMap = 1 << 7,
};

// The kind that a P frame with two references is written as.
constexpr int kTwoPastKind = 3;
constexpr int kSecondShift = 7;
constexpr int kBandsShift = 9;

int reference_field(const FrameHeader& header) {
  return header.distance | static_cast<int>(header.second.value_or(SecondReference{})) << kSecondShift |
         (header.motion_bands - 1) << kBandsShift;
}

void read_reference_field(ByteReader& in, FrameHeader& header) {
  const std::uint64_t field = in.varint();
  const std::uint64_t second = field % (1 << kBandsShift) >> kSecondShift;
  header.distance = static_cast<int>(field % (1 << kSecondShift));
  if (header.distance > kMaxFrameDistance || field >> kBandsShift >= kMaxMotionBands ||
      second > static_cast<std::uint64_t>(header.second ? SecondReference::kItself : SecondReference{}))
    throw Error(ErrorKind::kDamaged, "its references are out of range");
  header.motion_bands = static_cast<int>(field >> kBandsShift) + 1;
  if (header.second) header.second = static_cast<SecondReference>(second);
}

std::uint8_t flags_of(const CodedFrame& frame) {
  const auto flag_if = [](Flags flag, bool set) { return set ? flag : 0; };
  return (frame.header.second ? kTwoPastKind : static_cast<int>(frame.header.kind)) |
         flag_if(kHasReferences, reference_field(frame.header) != 0) |
         flag_if(kHasBaseLayer, !frame.base_layer.empty()) |
         flag_if(kHasTimestampOffset, frame.header.timestamp_offset != 0) |
         flag_if(kHasPictureCheck, frame.picture_check.has_value()) |
         flag_if(kHasUnskippedPasses, frame.symbols.unskipped_passes != 0) |
         flag_if(kHasLanes, frame.symbols.lane_bytes.size() > 1) |
         flag_if(kHasBlockMap, frame.block_map.has_value());
}

void write_sized(ByteWriter& out, const std::vector<std::uint8_t>& bytes) {
  out.varint(bytes.size());
  out.append(bytes);
}

std::vector<std::uint8_t> take_bytes(ByteReader& in, std::uint64_t count) {
  const auto bytes = in.take(count);
  return {bytes.begin(), bytes.end()};
}

constexpr int kLevelBits = 10;

void write_colour(ByteWriter& out, const KeyframeColour& colour) {
  out.u32(colour.ground[0] | colour.ground[1] << kLevelBits | colour.ground[2] << 2 * kLevelBits);
  out.u8(colour.chroma_boosts[0] | colour.chroma_boosts[1] << 4);
}

KeyframeColour read_colour(ByteReader& in) {
  KeyframeColour colour;
  std::uint32_t levels = in.u32();
  for (std::uint16_t& level : colour.ground)
    level = std::exchange(levels, levels >> kLevelBits) % (1 << kLevelBits);
  if (levels != 0) throw Error(ErrorKind::kDamaged, "its colour is out of range");
  const std::uint8_t boosts = in.u8();
  colour.chroma_boosts = {static_cast<std::uint8_t>(boosts % 16), static_cast<std::uint8_t>(boosts / 16)};
  return colour;
}

// The last lane takes what the others leave.
void read_lanes(ByteReader& in, std::size_t sized_lanes, CodedSymbols& symbols) {
  symbols.lane_bytes.clear();
  std::uint64_t sized_bytes = 0;
  for (std::size_t lane = 0; lane < sized_lanes; ++lane)
    sized_bytes += symbols.lane_bytes.emplace_back(in.varint_up_to(UINT32_MAX));
  if (sized_bytes > in.remaining() || in.remaining() > UINT32_MAX)
    throw Error(ErrorKind::kDamaged, "its lanes do not fit its size");
  symbols.lane_bytes.push_back(in.remaining() - sized_bytes);
  symbols.payload = take_bytes(in, in.remaining());
}

}  // namespace

Packet write_packet(const CodedFrame& frame) {
  const std::uint8_t flags = flags_of(frame);
  const bool intra = frame.header.kind == FrameKind::kIntra;
  ByteWriter out;
  out.u8(flags);
  out.u8(frame.header.qp_code);
  if (!intra && (flags & kHasReferences) != 0) out.varint(reference_field(frame.header));
  if ((flags & kHasTimestampOffset) != 0) out.signed_varint(frame.header.timestamp_offset);
  if (frame.picture_check) out.u16(*frame.picture_check);
  const bool layered = !frame.base_layer.empty();
  if (layered) write_sized(out, frame.base_layer);
  if (intra && !layered) write_colour(out, frame.colour);
  if (frame.block_map) write_sized(out, *frame.block_map);
  if (!intra || layered) write_sized(out, frame.motion);
  if ((flags & kHasUnskippedPasses) != 0) out.u8(frame.symbols.unskipped_passes);
  if ((flags & kHasLanes) != 0) {
    const auto sized = std::span(frame.symbols.lane_bytes).first(frame.symbols.lane_bytes.size() - 1);
    out.varint(sized.size());
    for (const std::uint32_t bytes : sized) out.varint(bytes);
  }
  out.append(frame.symbols.payload);
  return {out.release(), intra};
}

CodedFrame parse_packet(const Packet& packet) {
  ByteReader in(packet.bytes);
  const std::uint8_t flags = in.u8();
  CodedFrame frame{.header = {.kind = static_cast<FrameKind>(flags & kKindBits), .qp_code = in.u8()}};
  if ((flags & kKindBits) == kTwoPastKind) {
    frame.header.kind = FrameKind::kPredicted;
    frame.header.second = SecondReference{};
  }
  const bool intra = frame.header.kind == FrameKind::kIntra;
  if (intra != packet.keyframe) throw Error(ErrorKind::kDamaged, "its kind and its keyframe mark disagree");
  if (!intra && (flags & kHasReferences) != 0) read_reference_field(in, frame.header);
  if ((flags & kHasTimestampOffset) != 0) frame.header.timestamp_offset = in.signed_varint();
  if ((flags & kHasPictureCheck) != 0) frame.picture_check = in.u16();
  const bool layered = intra && (flags & kHasBaseLayer) != 0;
  if (layered) frame.base_layer = take_bytes(in, in.varint());
  if (layered && frame.base_layer.empty()) throw Error(ErrorKind::kDamaged, "its base layer is empty");
  if (intra && !layered) frame.colour = read_colour(in);
  if ((flags & kHasBlockMap) != 0) frame.block_map = take_bytes(in, in.varint());
  if (!intra || layered) frame.motion = take_bytes(in, in.varint());
  if ((flags & kHasUnskippedPasses) != 0) frame.symbols.unskipped_passes = in.u8();
  read_lanes(in, (flags & kHasLanes) != 0 ? in.varint_up_to(kMaxLanes - 1) : 0, frame.symbols);
  return frame;
}

CodedFrame parse_base_layer(const CodedFrame& frame) {
  CodedFrame base = parse_packet({frame.base_layer, true});
  if (!base.base_layer.empty() || base.picture_check || base.header.timestamp_offset != 0)
    throw Error(ErrorKind::kDamaged, "its base layer has fields that only a whole frame may have");
  return base;
}

}  // namespace nvc
