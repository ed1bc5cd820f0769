#include <deque>

#include "codec/api/decoder_output.h"
#include "codec/container/shown_frames.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_decoder {
 public:
  nvc_decoder(const nvc_engine& engine, const nvc_format& format, const char* options, const nvc_io& io)
      : shared_(engine.shared),
        format_(import_format(format)),
        io_(io),
        output_(*shared_, format, io, options) {
    reset();
  }

  void send(const nvc_packet& packet) {
    RecoveringDecoder& decoder = running();
    StreamPacket own = import_packet(packet);
    require(packet.number >= 0 && packet.number < std::int64_t{1} << 62 && packet.hidden_before >= 0 &&
                packet.hidden_before <= packet.number,
            "the packet's number is out of range");
    const std::int64_t number = packet.number != 0 ? packet.number : next_packet_.value_or(0);
    if (!next_packet_) decoder.skip_to(number);
    next_packet_ = number + 1;
    own.number = number;
    clock_.add(own);
    decoder.send(own, packet.number != 0 ? std::optional(number) : std::nullopt);
  }

  nvc_status receive(nvc_frame* frame) {
    known_size(frame);
    cancellation_.check();
    if (ready_.empty()) return decoder_ ? NVC_NEED_MORE : NVC_END;
    output_.take_back();
    lent_ = std::move(ready_.front());
    ready_.pop_front();
    if (!lent_.loss.empty()) throw Error(ErrorKind::kDamaged, lent_.loss);
    fill_in(frame, export_frame(lent_.frame, lent_.number, lent_.concealed));
    return NVC_OK;
  }

  void finish() {
    running().finish(std::nullopt);
    decoder_.reset();
  }

  void reset() {
    cancellation_.check();
    const auto show = [this](const Frame& frame, std::int64_t number, bool concealed) {
      cancellation_.check();
      io_.on_frame != nullptr ? output_.show(frame, number, concealed)
                              : ready_.push_back({frame, number, concealed});
    };
    const auto report = [this](const Loss& loss) {
      io_.on_loss != nullptr ? output_.report(loss) : ready_.push_back({.loss = loss.describe()});
    };
    clock_ = PacketClock(format_);
    decoder_.emplace(shared_->engine, format_, clock_, show, report, output_.options());
    ready_.clear();
    next_packet_.reset();
  }

  void cancel() { cancellation_.request(); }

 private:
  struct Result {
    Frame frame;
    std::int64_t number = 0;
    bool concealed = false;
    std::string loss;  // in place of a frame
  };

  RecoveringDecoder& running() {
    cancellation_.check();
    require(decoder_.has_value(), "the decoder has been finished; reset it");
    return decoder_->decoder();
  }

  std::shared_ptr<const SharedEngine> shared_;
  VideoFormat format_;
  PacketClock clock_{format_};
  Cancellation cancellation_;
  nvc_io io_;
  std::deque<Result> ready_;
  Result lent_;
  DecoderOutput output_;  // goes before the lent frame, since it waits for the caller's work on that
  std::optional<std::int64_t> next_packet_;
  std::optional<ShownFrames> decoder_;  // none once finished
};

nvc_status nvc_decoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              const nvc_io* io, nvc_decoder** decoder) {
  return guarded([&] {
    required(decoder) = nullptr;
    *decoder = new nvc_decoder(required(engine), sized(format), options, import_io(io));
  });
}

nvc_status nvc_decoder_send(nvc_decoder* decoder, const nvc_packet* packet) {
  return guarded([&] { required(decoder).send(sized(packet)); });
}

nvc_status nvc_decoder_receive(nvc_decoder* decoder, nvc_frame* frame) {
  return guarded([&] { return required(decoder).receive(frame); });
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
