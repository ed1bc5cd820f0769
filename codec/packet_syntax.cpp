#include "codec/packet_syntax.h"

#include "entropy/bytes.h"

namespace nvc {
namespace {

enum Flags : std::uint8_t {
  kKindBits = 3,
  kHasReferences = 1 << 2,
  kHasTimestampOffset = 1 << 3,
  kHasPictureCheck = 1 << 4,
  kHasUnskippedPasses = 1 << 5,
  kHasLanes = 1 << 6,
  kHasQpMap = 1 << 7,
};

// The kind that a P frame with two references is written as.
constexpr int kTwoPastKind = 3;
constexpr int kSecondShift = 7;

int reference_field(const FrameHeader& header) {
  return header.distance | static_cast<int>(header.second.value_or(SecondReference{})) << kSecondShift;
}

void read_reference_field(ByteReader& in, FrameHeader& header) {
  const std::uint64_t field = in.varint();
  const std::uint64_t second = field >> kSecondShift;
  header.distance = static_cast<int>(field % (1 << kSecondShift));
  if (header.distance > kMaxFrameDistance ||
      second > static_cast<std::uint64_t>(header.second ? SecondReference::kItself : SecondReference{}))
    throw Error(ErrorKind::kDamaged, "its references are out of range");
  if (header.second) header.second = static_cast<SecondReference>(second);
}

std::uint8_t flags_of(const CodedFrame& frame) {
  const auto flag_if = [](Flags flag, bool set) { return set ? flag : 0; };
  return (frame.header.second ? kTwoPastKind : static_cast<int>(frame.header.kind)) |
         flag_if(kHasReferences, reference_field(frame.header) != 0) |
         flag_if(kHasTimestampOffset, frame.header.timestamp_offset != 0) |
         flag_if(kHasPictureCheck, frame.picture_check.has_value()) |
         flag_if(kHasUnskippedPasses, frame.symbols.unskipped_passes != 0) |
         flag_if(kHasLanes, frame.symbols.lane_bytes.size() > 1) |
         flag_if(kHasQpMap, frame.qp_map.has_value());
}

void write_sized(ByteWriter& out, const std::vector<std::uint8_t>& bytes) {
  out.varint(bytes.size());
  out.append(bytes);
}

std::vector<std::uint8_t> take_bytes(ByteReader& in, std::uint64_t count) {
  const auto bytes = in.take(count);
  return {bytes.begin(), bytes.end()};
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
  if ((flags & kHasReferences) != 0) out.varint(reference_field(frame.header));
  if ((flags & kHasTimestampOffset) != 0) out.signed_varint(frame.header.timestamp_offset);
  if (frame.picture_check) out.u16(*frame.picture_check);
  if (frame.qp_map) write_sized(out, *frame.qp_map);
  if (!intra) write_sized(out, frame.motion);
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
  if ((flags & kHasReferences) != 0) read_reference_field(in, frame.header);
  if ((flags & kHasTimestampOffset) != 0) frame.header.timestamp_offset = in.signed_varint();
  if ((flags & kHasPictureCheck) != 0) frame.picture_check = in.u16();
  if ((flags & kHasQpMap) != 0) frame.qp_map = take_bytes(in, in.varint());
  if (!intra) frame.motion = take_bytes(in, in.varint());
  if ((flags & kHasUnskippedPasses) != 0) frame.symbols.unskipped_passes = in.u8();
  read_lanes(in, (flags & kHasLanes) != 0 ? in.varint_up_to(kMaxLanes - 1) : 0, frame.symbols);
  return frame;
}

}  // namespace nvc
