// The fields of a packet and their bytes, in both versions. See docs/format.md.
#pragma once

#include <optional>

#include "codec/common/host_plane.h"
#include "codec/common/packet.h"
#include "codec/syntax/keyframe_parameters.h"
#include "codec/syntax/motion_coding.h"
#include "entropy/symbol_store.h"
#include "kernels/picture/weights.h"

namespace nvc {

constexpr int kPacketVersion = 2;
constexpr int kMaxFrameDistance = 64;
constexpr int kOrderModulus = 64;
constexpr int kMaxMotionSlices = 16;
constexpr int kLongTermSlots = 4;
constexpr int kMaxLongTermDistance = 1 << 30;
constexpr int kDetailLayers = 2;

// Of L0 and L1, for the networks. With one reference, they are the same.
using ReferenceWeights = std::array<ReferenceWeight, 2>;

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
  int graph = 0;          // from version 2: which of the model's graphs codes the frame
  int version = kPacketVersion;
  int long_term = 0;                        // in frames from its long-term reference; 0: it has none
  std::optional<int> kept_in;               // the slot in which an anchor stays as a long-term reference
  std::optional<std::uint8_t> layout_code;  // of a keyframe whose layout is not a basic one
  ReferenceWeights weights{};
  bool halves = false;  // of a keyframe: the frames until the next one are coded at half size
  bool operator==(const FrameHeader&) const = default;
};

// A further layer, which shares the frame's motion: chroma beyond 4:2:0, or soft alpha.
struct CodedDetail {
  int qp_code = 0;
  int graph = 0;
  std::vector<std::uint8_t> block_map;  // empty if every block is skipped
  CodedSymbols symbols;
  bool operator==(const CodedDetail&) const = default;
};

struct CodedFrame {
  FrameHeader header;
  std::optional<std::uint16_t> picture_check;  // version 2 always has one
  // An intra frame has these parameters, or in version 1 perhaps a hidden layer, which has them.
  KeyframeParameters keyframe;
  std::vector<std::uint8_t> hidden_layer;
  std::optional<std::vector<std::uint8_t>> block_map;
  std::vector<std::uint8_t> motion;
  CodedSymbols symbols;
  std::array<CodedDetail, kDetailLayers> details;
  std::optional<CodedDetail> soft_alpha;
  std::array<std::optional<std::vector<std::uint8_t>>, kPlaneGroups> exact;  // the exact layers
  bool has_network = true;  // otherwise the exact layer gives all the colour
  bool is_guided = false;   // by motion, although no network needs that

  [[nodiscard]] bool is_intra() const { return header.kind == FrameKind::kIntra; }
  [[nodiscard]] bool has_hidden_layer() const { return !hidden_layer.empty(); }
  // A hidden layer counts as one.
  [[nodiscard]] int reference_count() const {
    if (is_intra()) return has_hidden_layer() ? 1 : 0;
    return header.second || header.kind == FrameKind::kBidirectional ? 2 : 1;
  }
  [[nodiscard]] bool has_motion() const { return reference_count() > 0 && (has_network || is_guided); }
  [[nodiscard]] FieldFormat field_format(const FrameLayout& layout) const;
  bool operator==(const CodedFrame&) const = default;
};

[[nodiscard]] Packet write_packet(const CodedFrame& frame);
// These throw ErrorKind::kDamaged.
[[nodiscard]] CodedFrame parse_packet(const Packet& packet);
[[nodiscard]] CodedFrame parse_hidden_layer(const CodedFrame& frame);

// What a keyframe says of its layout: nothing of a basic one.
[[nodiscard]] std::optional<std::uint8_t> layout_code_of(const FrameLayout& layout);
// The layout that a keyframe states, with the size of `assumed`; or that, if it states none. It throws
// ErrorKind::kDamaged.
[[nodiscard]] FrameLayout stated_layout(const Packet& keyframe, const FrameLayout& assumed);

}  // namespace nvc
