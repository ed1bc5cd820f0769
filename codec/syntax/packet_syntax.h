// The fields of a packet and their bytes, in both versions. See docs/format.md.
#pragma once

#include <optional>

#include "codec/common/packet.h"
#include "codec/syntax/keyframe_parameters.h"
#include "codec/syntax/motion_coding.h"
#include "entropy/symbol_store.h"

namespace nvc {

constexpr int kPacketVersion = 2;
constexpr int kMaxFrameDistance = 64;
constexpr int kOrderModulus = 64;
constexpr int kMaxMotionSlices = 16;

struct FrameHeader {
  FrameKind kind = FrameKind::kIntra;
  int qp_code = 0;
  int distance = 0;                   // in frames from L0; 0: the usual one
  std::int64_t timestamp_offset = 0;  // from the predicted timestamp
  // Set if a P frame has an L1 reference: how many frames that lies before L0. In version 1 it is 0 for L0's
  // own L1, 1 for L0's own L0, and 2 for L0 itself.
  std::optional<int> second;
  int motion_slices = 1;  // only P and B frames can have more
  int order = 0;          // from version 2: the picture order count (POC), modulo kOrderModulus
  int graph = 0;          // from version 2: which of the model's graphs codes the frame and its base layer
  int version = kPacketVersion;
  bool operator==(const FrameHeader&) const = default;
};

struct CodedFrame {
  FrameHeader header;
  std::optional<std::uint16_t> picture_check;  // version 2 always has one
  // An intra frame has either these parameters or a base layer for intra block copy, which has them.
  KeyframeParameters keyframe;
  std::vector<std::uint8_t> base_layer;
  std::optional<std::vector<std::uint8_t>> block_map;
  std::vector<std::uint8_t> motion;
  CodedSymbols symbols;

  [[nodiscard]] bool is_intra() const { return header.kind == FrameKind::kIntra; }
  [[nodiscard]] bool has_base_layer() const { return !base_layer.empty(); }
  // A base layer counts as one.
  [[nodiscard]] int reference_count() const {
    if (is_intra()) return has_base_layer() ? 1 : 0;
    return header.second || header.kind == FrameKind::kBidirectional ? 2 : 1;
  }
  [[nodiscard]] FieldFormat field_format(const FrameLayout& layout) const;
  bool operator==(const CodedFrame&) const = default;
};

[[nodiscard]] Packet write_packet(const CodedFrame& frame);
[[nodiscard]] std::vector<std::uint8_t> write_base_layer(CodedFrame base);
// These throw ErrorKind::kDamaged.
[[nodiscard]] CodedFrame parse_packet(const Packet& packet);
[[nodiscard]] CodedFrame parse_base_layer(const CodedFrame& frame);

}  // namespace nvc
