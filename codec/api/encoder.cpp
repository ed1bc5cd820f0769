#include "codec/encoder.h"

#include <cstring>
#include <deque>
#include <limits>

#include "codec/api/boundary.h"

using namespace nvc;
using namespace nvc::api;

namespace {

// The names are those of the command line.
EncoderOptions with_changes(EncoderOptions options, const char* text) {
  std::optional<int> quality;
  std::optional<std::int64_t> bitrate;
  const std::map<std::string, Preset> presets{
      {"fast", Preset::kFast}, {"medium", Preset::kMedium}, {"slow", Preset::kSlow}};
  parse_options(text, {{"quality", number_into(quality, 0, kMaxQuality)},
                       {"bitrate", number_into(bitrate, 1, kMaxBitrate)},
                       {"maxrate", number_into(options.max_bitrate, 0, kMaxBitrate)},
                       {"bufsize", number_into(options.buffer_bits, 0, kMaxBitrate)},
                       {"preset", choice_into(options.preset, presets)},
                       {"keyint", number_into(options.keyint, -1, std::numeric_limits<int>::max())},
                       {"low-delay", number_into(options.low_delay, 0, 1)}});
  require(!quality || !bitrate, "give quality or bitrate, not both");
  options.quality = quality.value_or(options.quality);
  options.bitrate = quality ? 0 : bitrate.value_or(options.bitrate);
  return options;
}

void check_ten_bits(const Frame& frame) {
  std::uint16_t all_bits = 0;
  for (const std::uint16_t sample :
       std::span(static_cast<const std::uint16_t*>(frame.samples.get()), frame.layout.bytes() / 2))
    all_bits |= sample;
  require(all_bits < 1 << 10, "a 10-bit sample is above 1023");
}

}  // namespace

struct nvc_encoder {
 public:
  nvc_encoder(const nvc_engine& engine, const nvc_format& format, const char* options)
      : shared_(engine.shared),
        format_(import_format(format)),
        options_(with_changes({}, options)),
        encoder_(make_encoder(options_)) {}

  void send(const nvc_frame& frame) { running().send(import_frame(frame)); }

  nvc_status receive(nvc_packet& packet) {
    cancellation_.check();
    if (ready_.empty()) return encoder_ ? NVC_NEED_MORE : NVC_END;
    lent_ = std::move(ready_.front());
    ready_.pop_front();
    export_packet(lent_, packets_++, packet);
    return NVC_OK;
  }

  // No frame refers across a keyframe, so a new encoder's packets can follow the old one's.
  void restart(const char* changes) {
    const EncoderOptions options = with_changes(options_, changes);
    std::unique_ptr<Encoder> next = make_encoder(options);
    running().finish();
    encoder_ = std::move(next);
    options_ = options;
  }

  void finish() {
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

  std::unique_ptr<Encoder> make_encoder(const EncoderOptions& options) {
    return std::make_unique<Encoder>(shared_->engine, format_, options, [this](const Packet& packet) {
      cancellation_.check();
      ready_.push_back(packet);
    });
  }

  Frame import_frame(const nvc_frame& from) {
    const FrameLayout& layout = format_.layout;
    const bool on_device = is_device_memory(shared_->engine, from);
    Frame frame{layout, shared_->engine.device().allocate_host(layout.bytes()).owner(), from.timestamp};
    for (int plane = 0; plane < 3; ++plane) {
      const std::size_t row_bytes = layout.row_bytes(plane);
      const std::size_t stride = from.strides[plane];
      const int rows = layout.plane_height(plane);
      require(from.planes[plane] != nullptr && stride >= row_bytes && stride <= UINT32_MAX,
              "a plane is NULL, or its stride is less than a row or over 32 bits");
      // One copy with the padding costs less than one for each row.
      const Buffer staged =
          on_device ? download(from.planes[plane], (rows - 1) * stride + row_bytes) : Buffer();
      const auto* samples = static_cast<const std::byte*>(on_device ? staged.data() : from.planes[plane]);
      for (int row = 0; row < rows; ++row)
        std::memcpy(frame.plane(plane) + row * row_bytes, samples + row * stride, row_bytes);
    }
    if (layout.bit_depth == 10) check_ten_bits(frame);
    return frame;
  }

  Buffer download(const void* device_memory, std::size_t bytes) {
    Device& device = shared_->engine.device();
    if (!queue_) queue_ = device.make_queue();
    Buffer buffer = device.allocate_host(bytes);
    queue_->copy(buffer.data(), device_memory, bytes);
    queue_->wait();
    return buffer;
  }

  std::shared_ptr<const SharedEngine> shared_;
  VideoFormat format_;
  EncoderOptions options_;
  Cancellation cancellation_;
  std::unique_ptr<Queue> queue_;
  std::deque<Packet> ready_;
  Packet lent_;
  std::int64_t packets_ = 0;
  std::unique_ptr<Encoder> encoder_;  // none once finished
};

nvc_status nvc_encoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              nvc_encoder** encoder) {
  return guarded([&] {
    required(encoder) = nullptr;
    *encoder = new nvc_encoder(required(engine), sized(format), options);
  });
}

nvc_status nvc_encoder_send(nvc_encoder* encoder, const nvc_frame* frame) {
  return guarded([&] { required(encoder).send(sized(frame)); });
}

nvc_status nvc_encoder_receive(nvc_encoder* encoder, nvc_packet* packet) {
  return guarded([&] { return required(encoder).receive(sized(packet)); });
}

nvc_status nvc_encoder_restart(nvc_encoder* encoder, const char* options) {
  return guarded([&] { required(encoder).restart(options); });
}

nvc_status nvc_encoder_finish(nvc_encoder* encoder) {
  return guarded([&] { required(encoder).finish(); });
}

void nvc_encoder_cancel(nvc_encoder* encoder) {
  if (encoder != nullptr) encoder->cancel();
}

void nvc_encoder_destroy(nvc_encoder* encoder) { delete encoder; }
