#include "codec/decoder/decoder.h"

#include "codec/common/format_check.h"
#include "codec/decoder/recovering_decoder.h"
#include "codec/syntax/block_map.h"
#include "codec/syntax/frame_order.h"
#include "nn/model.h"

namespace nvc {
namespace {

double share_of(std::span<const std::uint8_t> block_map, const FrameLayout& layout) {
  const BlockMap map = decode_block_map(block_map, layout.width, layout.height);
  if (map.skips_all()) return 0;
  return map.packed ? 1.0 * map.packed_height() / round_up(layout.height, kStepBlock) : 1;
}

double network_share(const CodedFrame& frame, const FrameLayout& layout) {
  double share = frame.soft_alpha ? share_of(frame.soft_alpha->block_map, layout) : 0;
  if (frame.has_network) share += frame.block_map ? share_of(*frame.block_map, layout) : 1;
  for (const CodedDetail& detail : frame.details)
    share += detail.block_map.empty() ? 0 : share_of(detail.block_map, layout);
  return share + (frame.has_hidden_layer() ? network_share(parse_hidden_layer(frame), layout) : 0);
}

}  // namespace

Decoder::Decoder(const Engine& engine, const VideoFormat& format, FrameSink on_frame,
                 const DecoderOptions& options)
    : decoder_(std::make_unique<RecoveringDecoder>(
          engine, format,
          [on_frame = std::move(on_frame)](const Frame& frame, std::int64_t /*number*/) {
            if (on_frame) on_frame(frame);
          },
          [](const Loss& loss) { throw Error(ErrorKind::kDamaged, loss.describe()); }, options)) {}

Decoder::~Decoder() = default;

void Decoder::send(const Packet& packet) { decoder_->send(packet); }

void Decoder::finish() { decoder_->finish(std::nullopt); }

std::function<FrameInfo(const Packet&)> make_packet_inspector(const VideoFormat& format) {
  return [order = FrameOrder(checked_format(format)), layout = format.layout](const Packet& packet) mutable {
    const CodedFrame frame = parse_packet(packet);
    const FramePlace place = order.advance(frame);
    return FrameInfo{
        .kind = frame.header.kind,
        .index = place.index,
        .timestamp = place.timestamp,
        .qp = static_cast<double>(frame.header.qp_code - kQpZeroCode) / kCodesPerQp,
        .bytes = packet.bytes.size(),
        .motion_bytes = frame.motion.size(),
        .graph = frame.header.graph,
        .network_share = network_share(frame, layout.halved(place.halved)) / (place.halved ? 4 : 1),
        .l0 = place.l0,
        .l1 = place.l1,
        .long_term = place.long_term,
        .exact = !frame.has_network,
        .halved = place.halved};
  };
}

}  // namespace nvc
