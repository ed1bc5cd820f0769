#include "codec/decoder/decoder.h"

#include <fmt/core.h>

#include "codec/common/checksums.h"
#include "codec/common/format_check.h"
#include "codec/decoder/active_blocks.h"
#include "codec/decoder/display_queue.h"
#include "codec/decoder/frame_coders.h"
#include "codec/decoder/pipeline.h"
#include "nn/model.h"

namespace nvc {
namespace {

constexpr int kWorkerBytesPerPixel = 80;

FrameJob read_job(const Packet& packet, FrameOrder& order) {
  const std::int64_t whole_frames = order.whole_frames();
  try {
    FrameJob job{.coded = parse_packet(packet)};
    job.place = order.advance(job.coded.header);
    if (job.coded.picture_check.has_value() != job.place.closes_gap())
      throw Error(ErrorKind::kDamaged, "its picture check is missing or out of place");
    return job;
  } catch (const Error& error) {
    throw Error(error.kind(),
                fmt::format("a packet needed for frame {} is damaged: {}", whole_frames, error.what()));
  }
}

double network_share(const CodedFrame& frame, const FrameLayout& layout) {
  const double of_base = frame.base_layer.empty() ? 0 : network_share(parse_base_layer(frame), layout);
  if (!frame.block_map) return of_base + 1;
  const BlockMap map = decode_block_map(*frame.block_map, layout.width, layout.height);
  if (map.copies_all()) return of_base;
  return of_base + (map.mosaic ? 1.0 * mosaic_height(map) / round_up(layout.height, kStepBlock) : 1);
}

}  // namespace

class Decoder::Impl {
 public:
  Impl(const Engine& engine, const VideoFormat& format, FrameSink on_frame, const DecoderOptions& options)
      : keep_on_device_(options.keep_on_device),
        order_(format),
        display_(std::move(on_frame)),
        pipeline_(
            options.profile != nullptr
                ? PipelineLimits()
                : PipelineLimits::for_device(engine.device(), format.layout, kWorkerBytesPerPixel),
            [&engine, layout = format.layout, profile = options.profile] {
              return make_frame_decoder(engine, layout, profile);
            },
            [this](const FrameJob& job) { show(job); },
            [&engine, layout = format.layout](FrameJob& job) { parse_motion(engine, layout, job); }) {}

  void send(const Packet& packet) {
    std::optional<FrameJob> job;
    try {
      if (!bad_packet_) job = read_job(packet, order_);
    } catch (const Error&) {
      bad_packet_ = std::current_exception();
    }
    if (job) job->keep_on_device = keep_on_device_;
    job ? pipeline_.submit(std::move(*job)) : finish();
  }

  void finish() {
    pipeline_.drain();
    if (bad_packet_) std::rethrow_exception(bad_packet_);
    if (order_.has_gap())
      throw Error(ErrorKind::kDamaged,
                  fmt::format("the packets end without frame {}", order_.whole_frames()));
  }

 private:
  void show(const FrameJob& job) {
    if (display_.add(job) != job.coded.picture_check && kCompareChecksums) {
      throw Error(ErrorKind::kDamaged,
                  fmt::format("the pictures from frame {} on differ from the encoder's", job.place.index));
    }
    display_.deliver();
  }

  bool keep_on_device_;
  FrameOrder order_;
  std::exception_ptr bad_packet_;
  DisplayQueue display_;
  Pipeline pipeline_;
};

Decoder::Decoder(const Engine& engine, const VideoFormat& format, FrameSink on_frame,
                 const DecoderOptions& options)
    : impl_(std::make_unique<Impl>(engine, checked_format(format), std::move(on_frame), options)) {}

Decoder::~Decoder() = default;

void Decoder::send(const Packet& packet) { impl_->send(packet); }

void Decoder::finish() { impl_->finish(); }

std::function<FrameInfo(const Packet&)> make_packet_inspector(const VideoFormat& format) {
  return [order = FrameOrder(checked_format(format)), layout = format.layout](const Packet& packet) mutable {
    const FrameJob job = read_job(packet, order);
    return FrameInfo{.kind = job.kind(),
                     .index = job.place.index,
                     .timestamp = job.place.timestamp,
                     .qp = static_cast<double>(job.coded.header.qp_code - kQpZeroCode) / kCodesPerQp,
                     .bytes = packet.bytes.size(),
                     .motion_bytes = job.coded.motion.size(),
                     .network_share = network_share(job.coded, layout)};
  };
}

}  // namespace nvc
