#include <fmt/core.h>

#include <deque>
#include <limits>

#include "codec/api/boundary.h"
#include "codec/recovering_decoder.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_decoder {
 public:
  nvc_decoder(const nvc_engine& engine, const nvc_format& format, const char* options)
      : shared_(engine.shared), format_(import_format(format)) {
    std::int64_t max_pixels = std::numeric_limits<std::int64_t>::max();
    parse_options(options, {{"max-pixels", number_into(max_pixels, 1, max_pixels)}});
    if (std::int64_t{format.width} * format.height > max_pixels) {
      throw Error(ErrorKind::kFailed, fmt::format("the picture is {}x{}, which is over max-pixels={}",
                                                  format.width, format.height, max_pixels));
    }
    if (const std::uint64_t hash = shared_->engine.model_hash();
        format.model_hash != 0 && format.model_hash != hash) {
      throw Error(
          ErrorKind::kFailed,
          fmt::format("the stream needs model {:016x}, but the engine has {:016x}", format.model_hash, hash));
    }
    reset();
  }

  void send(const nvc_packet& packet) {
    RecoveringDecoder& decoder = running();
    Packet own = import_packet(packet);
    require(packet.number >= 0 && packet.number < std::int64_t{1} << 62,
            "the packet's number is out of range");
    const std::int64_t number = packet.number != 0 ? packet.number : next_packet_.value_or(0);
    if (!next_packet_) decoder.skip_to(number);
    next_packet_ = number + 1;
    decoder.send(std::move(own), number);
  }

  nvc_status receive(nvc_frame& frame) {
    cancellation_.check();
    const bool on_device = is_device_memory(shared_->engine, frame);
    if (ready_.empty()) return decoder_ ? NVC_NEED_MORE : NVC_END;
    lent_ = std::move(ready_.front());
    ready_.pop_front();
    if (!lent_.loss.empty()) throw Error(ErrorKind::kDamaged, lent_.loss);
    const std::uint8_t* samples = on_device ? upload(lent_.frame) : lent_.frame.data();
    for (int plane = 0; plane < 3; ++plane) {
      frame.planes[plane] = samples + format_.layout.plane_offset(plane);
      frame.strides[plane] = format_.layout.row_bytes(plane);
    }
    frame.timestamp = lent_.frame.timestamp;
    frame.number = lent_.number;
    return NVC_OK;
  }

  void finish() {
    running().finish(std::nullopt);
    decoder_.reset();
  }

  void reset() {
    cancellation_.check();
    const auto show = [this](const Frame& frame, std::int64_t number) {
      cancellation_.check();
      ready_.push_back({frame, number});
    };
    decoder_.emplace(shared_->engine, format_, show,
                     [this](const Loss& loss) { ready_.push_back({.loss = loss.describe()}); });
    ready_.clear();
    next_packet_.reset();
  }

  void cancel() { cancellation_.request(); }

 private:
  struct Result {
    Frame frame;
    std::int64_t number = 0;
    std::string loss;  // in place of a frame
  };

  RecoveringDecoder& running() {
    cancellation_.check();
    require(decoder_.has_value(), "the decoder has been finished; reset it");
    return *decoder_;
  }

  const std::uint8_t* upload(const Frame& frame) {
    if (!queue_) {
      device_frame_ = shared_->engine.device().allocate(frame.layout.bytes());
      queue_ = shared_->engine.device().make_queue();
    }
    queue_->copy(device_frame_.data(), frame.data(), frame.layout.bytes());
    queue_->wait();
    return device_frame_.data<std::uint8_t>();
  }

  std::shared_ptr<const SharedEngine> shared_;
  VideoFormat format_;
  Cancellation cancellation_;
  Buffer device_frame_;
  std::unique_ptr<Queue> queue_;
  std::deque<Result> ready_;
  Result lent_;
  std::optional<std::int64_t> next_packet_;
  std::optional<RecoveringDecoder> decoder_;  // none once finished
};

nvc_status nvc_decoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              nvc_decoder** decoder) {
  return guarded([&] {
    required(decoder) = nullptr;
    *decoder = new nvc_decoder(required(engine), sized(format), options);
  });
}

nvc_status nvc_decoder_send(nvc_decoder* decoder, const nvc_packet* packet) {
  return guarded([&] { required(decoder).send(sized(packet)); });
}

nvc_status nvc_decoder_receive(nvc_decoder* decoder, nvc_frame* frame) {
  return guarded([&] { return required(decoder).receive(sized(frame)); });
}

nvc_status nvc_decoder_finish(nvc_decoder* decoder) {
  return guarded([&] { required(decoder).finish(); });
}

nvc_status nvc_decoder_reset(nvc_decoder* decoder) {
  return guarded([&] { required(decoder).reset(); });
}

void nvc_decoder_cancel(nvc_decoder* decoder) {
  if (decoder != nullptr) decoder->cancel();
}

void nvc_decoder_destroy(nvc_decoder* decoder) { delete decoder; }
