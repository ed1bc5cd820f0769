#include "codec/syntax/packet_syntax.h"

#include <utility>

#include "entropy/bytes.h"
#include "kernels/picture/view.h"

namespace nvc {
namespace {

enum Flags : std::uint8_t {
  kHasExtras = 1 << 2,
  kHasTimestampOffset = 1 << 3,
  kHasUnskippedPasses = 1 << 5,
  kHasLanes = 1 << 6,
  kHasBlockMap = 1 << 7,
  // Only version 1 sets these, and never none of them: its intra frames all have a check.
  kKindBits = 3,
  kHasPictureCheck = 1 << 4,
};

// The kind that a P frame with two references is written as.
constexpr int kTwoPastKind = 3;
constexpr int kOrderShift = 2;
constexpr int kDcBits = 10;

// Version 1's extras: of a P or B frame, three numbers in one; of an intra frame, just the flag.
constexpr int kSecondShift = 7;
constexpr int kSlicesShift = 9;
// Version 2's: a bit for the base layer, four for the slices, three for the graph. Higher ones are for later
// tools.
constexpr int kGraphShift = 5;
constexpr std::uint64_t kKnownExtras = 0xFF;

void require(bool holds, const char* fault) {
  if (!holds) throw Error(ErrorKind::kDamaged, fault);
}

int kind_code(const FrameHeader& header) {
  return header.second ? kTwoPastKind : static_cast<int>(header.kind);
}

void set_kind(FrameHeader& header, int code) {
  header.kind = code == kTwoPastKind ? FrameKind::kPredicted : static_cast<FrameKind>(code);
  if (code == kTwoPastKind) header.second = 0;
}

int extras_of(const CodedFrame& frame) {
  const FrameHeader& header = frame.header;
  const int layered = frame.has_base_layer() ? 1 : 0;
  if (header.version > 1) return layered | (header.motion_slices - 1) << 1 | header.graph << kGraphShift;
  if (frame.is_intra()) return layered;
  return header.distance | header.second.value_or(0) << kSecondShift |
         (header.motion_slices - 1) << kSlicesShift;
}

std::uint8_t flags_of(const CodedFrame& frame) {
  const auto flag_if = [](Flags flag, bool set) { return set ? flag : 0; };
  const int own = kind_code(frame.header) | flag_if(kHasPictureCheck, frame.picture_check.has_value());
  return (frame.header.version == 1 ? own : 0) | flag_if(kHasExtras, extras_of(frame) != 0) |
         flag_if(kHasTimestampOffset, frame.header.timestamp_offset != 0) |
         flag_if(kHasUnskippedPasses, frame.symbols.unskipped_passes != 0) |
         flag_if(kHasLanes, frame.symbols.lane_bytes.size() > 1) |
         flag_if(kHasBlockMap, frame.block_map.has_value());
}

// The fields between the QP and the timestamp are all that the versions spell differently.
void write_place(ByteWriter& out, const CodedFrame& frame) {
  const FrameHeader& header = frame.header;
  const int extras = extras_of(frame);
  if (header.version == 1) {
    if (extras != 0 && !frame.is_intra()) out.varint(extras);
    return;
  }
  out.u8(kind_code(header) | header.order << kOrderShift);
  if (extras != 0) out.varint(extras);
  if (header.kind == FrameKind::kPredicted) out.varint(header.second.value_or(header.distance));
}

// Both return whether a base layer follows.
bool read_place_v1(ByteReader& in, std::uint8_t flags, FrameHeader& header) {
  set_kind(header, flags & kKindBits);
  if ((flags & kHasExtras) == 0) return false;
  if (header.kind == FrameKind::kIntra) return true;
  const std::uint64_t extras = in.varint();
  const auto second = static_cast<int>(extras % (1 << kSlicesShift) >> kSecondShift);
  header.distance = static_cast<int>(extras % (1 << kSecondShift));
  require(header.distance <= kMaxFrameDistance && extras >> kSlicesShift < kMaxMotionSlices &&
              second <= (header.second ? 2 : 0),
          "its references are out of range");
  header.motion_slices = static_cast<int>(extras >> kSlicesShift) + 1;
  if (header.second) header.second = second;
  return false;
}

bool read_place_v2(ByteReader& in, std::uint8_t flags, FrameHeader& header) {
  const std::uint8_t place = in.u8();
  set_kind(header, place & kKindBits);
  header.order = place >> kOrderShift;
  const std::uint64_t extras = (flags & kHasExtras) != 0 ? in.varint() : 0;
  require(extras <= kKnownExtras, "it names a tool that this release of nvc does not have");
  const bool layered = extras % 2 != 0;
  header.motion_slices = static_cast<int>(extras >> 1) % kMaxMotionSlices + 1;
  header.graph = static_cast<int>(extras >> kGraphShift);
  require(header.kind == FrameKind::kIntra ? header.motion_slices == 1 : !layered,
          "it names a tool that its kind cannot use");
  if (header.kind == FrameKind::kPredicted) {
    const auto distance = static_cast<int>(in.varint_up_to(kMaxFrameDistance));
    (header.second ? *header.second : header.distance) = distance;
  }
  return layered;
}

void write_sized(ByteWriter& out, const std::vector<std::uint8_t>& bytes) {
  out.varint(bytes.size());
  out.append(bytes);
}

std::vector<std::uint8_t> take_bytes(ByteReader& in, std::uint64_t count) {
  const auto bytes = in.take(count);
  return {bytes.begin(), bytes.end()};
}

void write_parameters(ByteWriter& out, const KeyframeParameters& keyframe) {
  out.u32(keyframe.dc[0] | keyframe.dc[1] << kDcBits | keyframe.dc[2] << 2 * kDcBits);
  out.u8(keyframe.chroma_qp_offsets[0] | keyframe.chroma_qp_offsets[1] << 4);
}

KeyframeParameters read_parameters(ByteReader& in) {
  KeyframeParameters keyframe;
  std::uint32_t values = in.u32();
  for (std::uint16_t& value : keyframe.dc) value = std::exchange(values, values >> kDcBits) % (1 << kDcBits);
  require(values == 0, "its DC predictor is out of range");
  const std::uint8_t offsets = in.u8();
  keyframe.chroma_qp_offsets = {static_cast<std::uint8_t>(offsets % 16),
                                static_cast<std::uint8_t>(offsets / 16)};
  return keyframe;
}

// The last lane takes what the others leave.
void read_lanes(ByteReader& in, std::size_t sized_lanes, CodedSymbols& symbols) {
  symbols.lane_bytes.clear();
  std::uint64_t sized_bytes = 0;
  for (std::size_t lane = 0; lane < sized_lanes; ++lane)
    sized_bytes += symbols.lane_bytes.emplace_back(in.varint_up_to(UINT32_MAX));
  require(sized_bytes <= in.remaining() && in.remaining() <= UINT32_MAX, "its lanes do not fit its size");
  symbols.lane_bytes.push_back(in.remaining() - sized_bytes);
  symbols.payload = take_bytes(in, in.remaining());
}

CodedFrame parse_frame(std::span<const std::uint8_t> bytes, bool keyframe, bool is_base_layer) {
  ByteReader in(bytes);
  const std::uint8_t flags = in.u8();
  const bool v1 = is_base_layer || (flags & (kKindBits | kHasPictureCheck)) != 0;
  CodedFrame frame{.header = {.qp_code = in.u8(), .version = v1 ? 1 : 2}};
  const bool layered = (v1 ? read_place_v1 : read_place_v2)(in, flags, frame.header);
  require(frame.is_intra() == keyframe, "its kind and its keyframe mark disagree");
  if ((flags & kHasTimestampOffset) != 0) frame.header.timestamp_offset = in.signed_varint();
  if (!v1 || (flags & kHasPictureCheck) != 0) frame.picture_check = in.u16();
  if (layered) frame.base_layer = take_bytes(in, in.varint());
  require(layered == frame.has_base_layer(), "its base layer is empty");
  if (frame.reference_count() == 0) frame.keyframe = read_parameters(in);
  if ((flags & kHasBlockMap) != 0) frame.block_map = take_bytes(in, in.varint());
  if (frame.reference_count() > 0) frame.motion = take_bytes(in, in.varint());
  if ((flags & kHasUnskippedPasses) != 0) frame.symbols.unskipped_passes = in.u8();
  read_lanes(in, (flags & kHasLanes) != 0 ? in.varint_up_to(kMaxLanes - 1) : 0, frame.symbols);
  return frame;
}

}  // namespace

FieldFormat CodedFrame::field_format(const FrameLayout& layout) const {
  return {padded(layout.width) / kCellSize, padded(layout.height) / kCellSize, reference_count() == 2,
          header.motion_slices};
}

Packet write_packet(const CodedFrame& frame) {
  const std::uint8_t flags = flags_of(frame);
  ByteWriter out;
  out.u8(flags);
  out.u8(frame.header.qp_code);
  write_place(out, frame);
  if ((flags & kHasTimestampOffset) != 0) out.signed_varint(frame.header.timestamp_offset);
  if (frame.header.version > 1 || frame.picture_check) out.u16(frame.picture_check.value_or(0));
  if (frame.has_base_layer()) write_sized(out, frame.base_layer);
  if (frame.reference_count() == 0) write_parameters(out, frame.keyframe);
  if (frame.block_map) write_sized(out, *frame.block_map);
  if (frame.reference_count() > 0) write_sized(out, frame.motion);
  if ((flags & kHasUnskippedPasses) != 0) out.u8(frame.symbols.unskipped_passes);
  if ((flags & kHasLanes) != 0) {
    const auto sized = std::span(frame.symbols.lane_bytes).first(frame.symbols.lane_bytes.size() - 1);
    out.varint(sized.size());
    for (const std::uint32_t bytes : sized) out.varint(bytes);
  }
  out.append(frame.symbols.payload);
  return {out.release(), frame.is_intra()};
}

// It needs no place and no check, so it has version 1's shorter spelling.
std::vector<std::uint8_t> write_base_layer(CodedFrame base) {
  base.header.version = 1;
  return write_packet(base).bytes;
}

CodedFrame parse_packet(const Packet& packet) { return parse_frame(packet.bytes, packet.keyframe, false); }

CodedFrame parse_base_layer(const CodedFrame& frame) {
  CodedFrame base = parse_frame(frame.base_layer, true, true);
  require(!base.has_base_layer() && !base.picture_check && base.header.timestamp_offset == 0,
          "its base layer has fields that only a whole frame may have");
  base.header.graph = frame.header.graph;
  return base;
}

}  // namespace nvc
