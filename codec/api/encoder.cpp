#include "codec/encoder/encoder.h"

#include <fmt/core.h>

#include <cstring>
#include <deque>

#include "codec/api/pixels.h"

using namespace nvc;
using namespace nvc::api;

namespace {

// The names are those of the command line.
EncoderOptions parse_encoder_options(const char* text) {
  EncoderOptions options;
  std::optional<int> quality;
  parse_options(text, {{"quality", number_into(quality, 0, kMaxQuality)},
                       {"bitrate", number_into(options.bitrate, 1, kMaxBitrate)},
                       {"maxrate", number_into(options.max_bitrate, 0, kMaxBitrate)},
                       {"bufsize", number_into(options.buffer_bits, 0, kMaxBitrate)},
                       {"preset", choice_into(options.preset, named_presets())},
                       {"keyint", number_into(options.keyint, -1, INT32_MAX)},
                       {"low-delay", number_into(options.low_delay, 0, 1)},
                       {"lossless", number_into(options.lossless, 0, 1)},
                       {"full-size", number_into(options.full_size, 0, 1)},
                       {"two-pass", number_into(options.record_first_pass, 0, 1)}});
  require(!quality || options.bitrate == 0, "give quality or bitrate, not both");
  options.quality = quality.value_or(options.quality);
  return options;
}

bool has_same_planes(const nvc_frame& a, const nvc_frame& b) {
  for (int plane = 0; plane <= kAlphaPlane; ++plane) {
    if (plane_of(a, plane) != plane_of(b, plane) || stride_of(a, plane) != stride_of(b, plane)) return false;
  }
  return a.memory == b.memory;
}

void check_depth(const Frame& frame) {
  std::uint16_t all_bits = 0;
  for (const std::uint16_t sample :
       std::span(static_cast<const std::uint16_t*>(frame.samples.get()), frame.layout.bytes() / 2))
    all_bits |= sample;
  if (all_bits > frame.layout.max_value()) {
    throw Error(ErrorKind::kUsage,
                fmt::format("a {}-bit sample is above {}", frame.layout.bit_depth, frame.layout.max_value()));
  }
}

}  // namespace

struct nvc_encoder {
 public:
  nvc_encoder(const nvc_engine& engine, const nvc_format& format, const char* options, const nvc_io& io)
      : shared_(engine.for_model(format.model_hash)),
        format_(import_format(format)),
        options_(parse_encoder_options(options)),
        io_(io),
        exporter_(format_, options_.low_delay ? 0 : NVC_REORDER_DEPTH) {
    start();
  }

  void lend(nvc_frame* to) {
    running();
    nvc_frame frame = sized(to);
    lent_frame_ = make_host_frame();
    const nvc_frame lent = export_frame(lent_frame_);
    for (int plane = 0; plane <= kAlphaPlane; ++plane) {
      plane_of(frame, plane) = plane_of(lent, plane);
      stride_of(frame, plane) = stride_of(lent, plane);
    }
    frame.pixels = NVC_PIXELS_PLANES;
    frame.memory = lent.memory;
    fill_in(to, frame);
  }

  void send(const nvc_frame& from) {
    Encoder& encoder = running();
    const PixelFormat pixels(format_, from.pixels);
    pixels.check(from);
    Frame frame = from.pixels != NVC_PIXELS_PLANES ? converted(pixels, from)
                  : from.memory == NVC_MEMORY_CUDA ? copy_on_device(from)
                                                   : take_or_copy(from);
    frame.timestamp = from.timestamp;
    if (from.keyframe != 0) encoder.force_keyframe();
    encoder.send(frame);
  }

  nvc_status receive(nvc_packet* packet) {
    known_size(packet);
    cancellation_.check();
    if (ready_.empty()) return encoder_ ? NVC_NEED_MORE : NVC_END;
    lent_packet_ = std::move(ready_.front());
    ready_.pop_front();
    fill_in(packet, exporter_.view(lent_packet_));
    return NVC_OK;
  }

  void change(const char* text) {
    EncoderOptions options = options_;
    const bool has_bitrate = options.bitrate > 0;
    const auto only_if = [](bool fits, const OptionTable::mapped_type& take) {
      return [fits, take](const std::string& value) {
        require(fits, "an encoder cannot switch between a quality and a bitrate");
        take(value);
      };
    };
    parse_options(text, {{"quality", only_if(!has_bitrate, number_into(options.quality, 0, kMaxQuality))},
                         {"bitrate", only_if(has_bitrate, number_into(options.bitrate, 1, kMaxBitrate))}});
    running().retarget(options);
    options_ = std::move(options);
  }

  void rewind() {
    require(options_.record_first_pass, "only the first of two passes can be rewound");
    running().finish();
    options_.first_pass = running().first_pass();
    options_.record_first_pass = false;
    ready_.clear();
    packets_ = 0;
    exporter_ = {format_, options_.low_delay ? 0 : NVC_REORDER_DEPTH};
    start();
  }

  void finish() {
    require(!options_.record_first_pass, "the first of two passes ends with nvc_encoder_rewind()");
    running().finish();
    encoder_.reset();
  }

  void cancel() { cancellation_.request(); }

 private:
  Encoder& running() {
    cancellation_.check();
    require(encoder_ != nullptr, "the encoder has been finished");
    return *encoder_;
  }

  void start() {
    FrameSink show;
    if (io_.on_frame != nullptr && !options_.record_first_pass) {
      show = [this](const Frame& frame) {
        const nvc_frame view = export_frame(frame, frames_shown_++);
        check_callback(io_.on_frame(io_.user, &view), "on_frame");
      };
    }
    // The first pass's memory serves the second.
    encoder_.reset();
    encoder_ = std::make_unique<Encoder>(
        shared_->engine, format_, options_, [this](const Packet& packet) { deliver(packet); }, show);
  }

  void deliver(const Packet& packet) {
    cancellation_.check();
    StreamPacket numbered{packet, false, packets_++};
    if (io_.on_packet == nullptr) return ready_.push_back(std::move(numbered));
    const nvc_packet view = exporter_.view(numbered);
    check_callback(io_.on_packet(io_.user, &view), "on_packet");
  }

  [[nodiscard]] Frame make_host_frame() const {
    return {format_.layout, shared_->engine.device().allocate_host(format_.layout.bytes()).owner()};
  }

  Frame take_or_copy(const nvc_frame& from) {
    if (lent_frame_.samples && has_same_planes(from, export_frame(lent_frame_))) {
      if (options_.lossless && format_.layout.bit_depth > 8) check_depth(lent_frame_);
      return std::exchange(lent_frame_, {});
    }
    const FrameLayout& layout = format_.layout;
    Frame frame = make_host_frame();
    for (int plane = 0; plane < layout.planes(); ++plane) {
      const std::size_t row_bytes = layout.row_bytes(plane);
      const int source = api_plane(layout, plane);
      for (int row = 0; row < layout.plane_height(plane); ++row) {
        std::memcpy(frame.plane(plane) + row * row_bytes,
                    static_cast<const std::byte*>(plane_of(from, source)) + row * stride_of(from, source),
                    row_bytes);
      }
    }
    if (layout.bit_depth > 8) check_depth(frame);
    return frame;
  }

  Frame copy_on_device(const nvc_frame& from) {
    const FrameLayout& layout = format_.layout;
    Frame frame{layout, shared_->engine.device().allocate(layout.bytes()).owner()};
    const auto queue = borrow_queue(shared_->engine, io_);
    for (int plane = 0; plane < layout.planes(); ++plane) {
      const int source = api_plane(layout, plane);
      queue->pack_rows(frame.plane(plane), plane_of(from, source), stride_of(from, source),
                       layout.row_bytes(plane), layout.plane_height(plane));
    }
    queue->wait();
    return frame;
  }

  Frame converted(const PixelFormat& pixels, const nvc_frame& from) {
    Device& device = shared_->engine.device();
    if (from.memory == NVC_MEMORY_CUDA) borrow_queue(shared_->engine, io_)->wait();
    Frame frame{format_.layout, device.allocate(format_.layout.bytes()).owner()};
    nvc_frame to = export_frame(frame);
    to.memory = device.is_gpu() ? NVC_MEMORY_CUDA : NVC_MEMORY_HOST;
    convert_pixels(device, pixels, from, PixelFormat(format_), to);
    return frame;
  }

  std::shared_ptr<const SharedEngine> shared_;
  VideoFormat format_;
  EncoderOptions options_;
  nvc_io io_;
  Cancellation cancellation_;
  PacketExporter exporter_;
  std::deque<StreamPacket> ready_;
  StreamPacket lent_packet_;
  Frame lent_frame_;
  std::int64_t packets_ = 0;
  std::int64_t frames_shown_ = 0;
  std::unique_ptr<Encoder> encoder_;  // none once finished
};

nvc_status nvc_encoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              const nvc_io* io, nvc_encoder** encoder) {
  return guarded([&] {
    required(encoder) = nullptr;
    *encoder = new nvc_encoder(required(engine), sized(format), options, import_io(io));
  });
}

nvc_status nvc_encoder_lend(nvc_encoder* encoder, nvc_frame* frame) {
  return guarded([&] { required(encoder).lend(frame); });
}

nvc_status nvc_encoder_send(nvc_encoder* encoder, const nvc_frame* frame) {
  return guarded([&] { required(encoder).send(sized(frame)); });
}

nvc_status nvc_encoder_receive(nvc_encoder* encoder, nvc_packet* packet) {
  return guarded([&] { return required(encoder).receive(packet); });
}

nvc_status nvc_encoder_change(nvc_encoder* encoder, const char* options) {
  return guarded([&] { required(encoder).change(options); });
}

nvc_status nvc_encoder_rewind(nvc_encoder* encoder) {
  return guarded([&] { required(encoder).rewind(); });
}

nvc_status nvc_encoder_finish(nvc_encoder* encoder) {
  return guarded([&] { required(encoder).finish(); });
}

void nvc_encoder_cancel(nvc_encoder* encoder) {
  if (encoder != nullptr) encoder->cancel();
}

void nvc_encoder_destroy(nvc_encoder* encoder) { delete encoder; }
