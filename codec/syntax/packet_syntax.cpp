#include "codec/syntax/packet_syntax.h"

#include <utility>

#include "codec/common/format_check.h"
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
// Version 2's have four bits for the slices and three for the graph, after the first of these flags.
constexpr int kGraphShift = 5;
constexpr int kGraphValues = 8;
enum Extras : std::uint32_t {
  kHasExactColour = 1 << 0,
  kAlsoHasNetwork = 1 << 8,
  kIsGuided = 1 << 9,
  kHasAlpha = 1 << 10,
  kHasDetails = 1 << 11,
  kHasLongTerm = 1 << 12,
  kIsKept = 1 << 13,
  kStatesLayout = 1 << 14,
  kHasWeights = 1 << 15,
  kHasSoftAlpha = 1 << 16,
  kHalves = 1 << 17,
};
// Higher bits are for later tools.
constexpr std::uint64_t kKnownExtras = 2 * kHalves - 1;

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
  if (header.version > 1) {
    const auto flag_if = [](Extras flag, bool set) { return set ? static_cast<int>(flag) : 0; };
    const bool exact = frame.exact[kColour].has_value();
    return (header.motion_slices - 1) << 1 | header.graph << kGraphShift | flag_if(kHasExactColour, exact) |
           flag_if(kAlsoHasNetwork, exact && frame.has_network) | flag_if(kIsGuided, frame.is_guided) |
           flag_if(kHasAlpha, frame.exact[kAlpha].has_value()) |
           flag_if(kHasDetails, frame.details != decltype(frame.details)()) |
           flag_if(kHasLongTerm, header.long_term > 0) | flag_if(kIsKept, header.kept_in.has_value()) |
           flag_if(kStatesLayout, header.layout_code.has_value()) |
           flag_if(kHasWeights, header.weights != ReferenceWeights()) |
           flag_if(kHasSoftAlpha, frame.soft_alpha.has_value()) | flag_if(kHalves, header.halves);
  }
  if (frame.is_intra()) return frame.has_hidden_layer() ? 1 : 0;
  return header.distance | header.second.value_or(0) << kSecondShift |
         (header.motion_slices - 1) << kSlicesShift;
}

std::uint8_t symbol_flags(const CodedSymbols& symbols) {
  return (symbols.unskipped_passes != 0 ? kHasUnskippedPasses : 0) |
         (symbols.lane_bytes.size() > 1 ? kHasLanes : 0);
}

std::uint8_t flags_of(const CodedFrame& frame) {
  const auto flag_if = [](Flags flag, bool set) { return set ? flag : 0; };
  const int own = kind_code(frame.header) | flag_if(kHasPictureCheck, frame.picture_check.has_value());
  return (frame.header.version == 1 ? own : 0) | flag_if(kHasExtras, extras_of(frame) != 0) |
         flag_if(kHasTimestampOffset, frame.header.timestamp_offset != 0) | symbol_flags(frame.symbols) |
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
  if (header.long_term > 0) out.varint(header.long_term - 1);
  if (header.kept_in) out.u8(*header.kept_in);
  if (header.layout_code) out.u8(*header.layout_code);
  for (int side = 0; (extras & kHasWeights) != 0 && side < frame.reference_count(); ++side) {
    out.signed_varint(header.weights.at(side).gain - kUnitGain);
    out.signed_varint(header.weights.at(side).offset);
  }
}

// Returns whether a hidden layer follows.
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

ReferenceWeight read_weight(ByteReader& in) {
  const std::int64_t change = in.signed_varint();
  const std::int64_t offset = in.signed_varint();
  require(change >= -kUnitGain && change <= kMaxGain - kUnitGain && offset >= -kMaxWeightOffset &&
              offset <= kMaxWeightOffset,
          "a reference's weight is out of range");
  return {kUnitGain + static_cast<int>(change), static_cast<int>(offset)};
}

// Returns the extras.
std::uint64_t read_place_v2(ByteReader& in, std::uint8_t flags, FrameHeader& header) {
  const std::uint8_t place = in.u8();
  set_kind(header, place & kKindBits);
  header.order = place >> kOrderShift;
  const std::uint64_t extras = (flags & kHasExtras) != 0 ? in.varint() : 0;
  require(extras <= kKnownExtras, "it names a tool that this release of nvc does not have");
  header.motion_slices = static_cast<int>(extras >> 1) % kMaxMotionSlices + 1;
  header.graph = static_cast<int>(extras >> kGraphShift) % kGraphValues;
  header.halves = (extras & kHalves) != 0;
  // By FrameKind.
  constexpr std::array<unsigned, 3> kRefused = {
      (kMaxMotionSlices - 1) << 1 | kIsGuided | kHasLongTerm | kHasWeights, kStatesLayout | kHalves,
      kStatesLayout | kHalves | kIsKept};
  require((extras & kRefused.at(static_cast<int>(header.kind))) == 0,
          "it names a tool that its kind cannot use");
  if (header.kind == FrameKind::kPredicted) {
    const auto distance = static_cast<int>(in.varint_up_to(kMaxFrameDistance));
    (header.second ? *header.second : header.distance) = distance;
  }
  if ((extras & kHasLongTerm) != 0)
    header.long_term = 1 + static_cast<int>(in.varint_up_to(kMaxLongTermDistance - 1));
  if ((extras & kIsKept) != 0) header.kept_in = static_cast<int>(in.varint_up_to(kLongTermSlots - 1));
  if ((extras & kStatesLayout) != 0) header.layout_code = in.u8();
  if ((extras & kHasWeights) != 0) {
    header.weights.fill(read_weight(in));
    if (header.second || header.kind == FrameKind::kBidirectional) header.weights[1] = read_weight(in);
  }
  return extras;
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
  symbols.payload = in.take_copy(in.remaining());
}

void write_symbols(ByteWriter& out, const CodedSymbols& symbols) {
  if (symbols.unskipped_passes != 0) out.u8(symbols.unskipped_passes);
  if (symbols.lane_bytes.size() > 1) {
    const auto sized = std::span(symbols.lane_bytes).first(symbols.lane_bytes.size() - 1);
    out.varint(sized.size());
    for (const std::uint32_t bytes : sized) out.varint(bytes);
  }
  out.append(symbols.payload);
}

void read_symbols(ByteReader& in, std::uint8_t flags, CodedSymbols& symbols) {
  if ((flags & kHasUnskippedPasses) != 0) symbols.unskipped_passes = in.u8();
  read_lanes(in, (flags & kHasLanes) != 0 ? in.varint_up_to(kMaxLanes - 1) : 0, symbols);
}

std::vector<std::uint8_t> write_detail(const CodedDetail& detail) {
  if (detail == CodedDetail()) return {};
  ByteWriter out;
  out.u8(symbol_flags(detail.symbols) | detail.graph);
  out.u8(detail.qp_code);
  out.append_sized(detail.block_map);
  write_symbols(out, detail.symbols);
  return out.release();
}

CodedDetail read_detail(ByteReader in) {
  if (in.remaining() == 0) return {};
  const std::uint8_t flags = in.u8();
  CodedDetail detail{.qp_code = in.u8(),
                     .graph = flags & ~(kHasUnskippedPasses | kHasLanes),
                     .block_map = in.take_copy(in.varint())};
  read_symbols(in, flags, detail.symbols);
  return detail;
}

// All that follows the keyframe's parameters.
void read_layers(ByteReader& in, std::uint8_t flags, std::uint64_t extras, CodedFrame& frame) {
  const bool exact = (extras & kHasExactColour) != 0;
  frame.has_network = !exact || (extras & kAlsoHasNetwork) != 0;
  frame.is_guided = (extras & kIsGuided) != 0;
  require(frame.has_network ? !frame.is_guided && (exact || (extras & kAlsoHasNetwork) == 0)
                            : (flags & (kHasBlockMap | kHasUnskippedPasses | kHasLanes)) == 0 &&
                                  (extras & kHasDetails) == 0,
          "its layers do not fit together");
  if ((flags & kHasBlockMap) != 0) frame.block_map = in.take_copy(in.varint());
  if (frame.has_motion()) frame.motion = in.take_copy(in.varint());
  if ((extras & kHasAlpha) != 0) frame.exact[kAlpha] = in.take_copy(in.varint());
  if ((extras & kHasSoftAlpha) != 0) {
    require(frame.exact[kAlpha] && (frame.is_intra() || frame.has_motion()),
            "its layers do not fit together");
    frame.soft_alpha = read_detail(ByteReader(in.take(in.varint())));
  }
  for (CodedDetail& detail : frame.details) {
    if ((extras & kHasDetails) != 0) detail = read_detail(ByteReader(in.take(in.varint())));
  }
  if (exact) frame.exact[kColour] = in.take_copy(frame.has_network ? in.varint() : in.remaining());
  if (frame.has_network) read_symbols(in, flags, frame.symbols);
}

CodedFrame parse_frame(std::span<const std::uint8_t> bytes, bool keyframe, bool is_hidden_layer) {
  ByteReader in(bytes);
  const std::uint8_t flags = in.u8();
  const bool v1 = is_hidden_layer || (flags & (kKindBits | kHasPictureCheck)) != 0;
  CodedFrame frame{.header = {.qp_code = in.u8(), .version = v1 ? 1 : 2}};
  const bool layered = v1 && read_place_v1(in, flags, frame.header);
  const std::uint64_t extras = v1 ? 0 : read_place_v2(in, flags, frame.header);
  require(frame.is_intra() == keyframe, "its kind and its keyframe mark disagree");
  if ((flags & kHasTimestampOffset) != 0) frame.header.timestamp_offset = in.signed_varint();
  if (!v1 || (flags & kHasPictureCheck) != 0) frame.picture_check = in.u16();
  if (layered) frame.hidden_layer = in.take_copy(in.varint());
  require(layered == frame.has_hidden_layer(), "its hidden layer is empty");
  if (frame.reference_count() == 0) frame.keyframe = read_parameters(in);
  read_layers(in, flags, extras, frame);
  return frame;
}

}  // namespace

FieldFormat CodedFrame::field_format(const FrameLayout& layout) const {
  return {padded(layout.width) / kCellSize, padded(layout.height) / kCellSize, reference_count() == 2,
          header.motion_slices, header.version > 1 && has_network};
}

Packet write_packet(const CodedFrame& frame) {
  const std::uint8_t flags = flags_of(frame);
  ByteWriter out;
  out.u8(flags);
  out.u8(frame.header.qp_code);
  write_place(out, frame);
  if ((flags & kHasTimestampOffset) != 0) out.signed_varint(frame.header.timestamp_offset);
  if (frame.header.version > 1 || frame.picture_check) out.u16(frame.picture_check.value_or(0));
  if (frame.has_hidden_layer()) out.append_sized(frame.hidden_layer);
  if (frame.reference_count() == 0) write_parameters(out, frame.keyframe);
  if (frame.block_map) out.append_sized(*frame.block_map);
  if (frame.has_motion()) out.append_sized(frame.motion);
  if (const auto& alpha = frame.exact[kAlpha]) out.append_sized(*alpha);
  if (frame.soft_alpha) out.append_sized(write_detail(*frame.soft_alpha));
  if (frame.details != decltype(frame.details)()) {
    for (const CodedDetail& detail : frame.details) out.append_sized(write_detail(detail));
  }
  if (const auto& colour = frame.exact[kColour])
    frame.has_network ? out.append_sized(*colour) : out.append(*colour);
  write_symbols(out, frame.symbols);
  return {out.release(), frame.is_intra()};
}

CodedFrame parse_packet(const Packet& packet) { return parse_frame(packet.bytes, packet.keyframe, false); }

CodedFrame parse_hidden_layer(const CodedFrame& frame) {
  CodedFrame base = parse_frame(frame.hidden_layer, true, true);
  require(!base.has_hidden_layer() && !base.picture_check && base.header.timestamp_offset == 0,
          "its hidden layer has fields that only a whole frame may have");
  return base;
}

std::optional<std::uint8_t> layout_code_of(const FrameLayout& layout) {
  if (layout.is_basic()) return std::nullopt;
  return static_cast<int>(layout.chroma) | (layout.alpha ? 8 : 0) | (layout.bit_depth - 8) << 4;
}

FrameLayout stated_layout(const Packet& keyframe, const FrameLayout& assumed) {
  const std::optional<std::uint8_t> code = parse_packet(keyframe).header.layout_code;
  if (!code) return assumed;
  const FrameLayout layout{assumed.width, assumed.height, 8 + (*code >> 4),
                           static_cast<ChromaFormat>(*code % 8), (*code & 8) != 0};
  check_layout(layout, ErrorKind::kDamaged);
  return layout;
}

}  // namespace nvc
