#include "codec/api/decoder_output.h"
#include "codec/container/shown_frames.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_decoder {
 public:
  nvc_decoder(const nvc_engine& engine, const nvc_format& format, const char* options, const nvc_io& io)
      : engine_(engine),
        model_hash_(format.model_hash),
        shared_(engine.for_model(model_hash_)),
        format_(import_format(format)),
        io_(io),
        output_(*shared_, format_, format.model_hash, io, options) {
    reset();
  }

  void send(const nvc_packet& packet) {
    running();
    StreamPacket own = import_packet(packet);
    require(packet.number >= 0 && packet.number < std::int64_t{1} << 62 && packet.hidden_before >= 0 &&
                packet.hidden_before <= packet.number,
            "the packet's number is out of range");
    const auto coded = has_keyframe_ ? std::nullopt : coded_format(format_, own);
    const bool has_restarted = coded && adopt(*coded, engine_.for_model(named_model(model_hash_, own)));
    RecoveringDecoder& decoder = running();
    const std::int64_t number = packet.number != 0 ? packet.number : next_packet_.value_or(0);
    if (!next_packet_) decoder.skip_to(first_packet_ = number);
    next_packet_ = number + 1;
    own.number = number;
    const std::int64_t time = clock_.add(own);
    if (!own.hidden) packet_times_.emplace(time, packet.timestamp);
    if (packet_times_.size() > kMostPacketTimes) packet_times_.erase(packet_times_.begin());
    decoder.send(own, packet.number != 0 || has_restarted ? std::optional(number) : std::nullopt);
    // A player's first picture must not wait for the frames in flight behind it.
    if (coded) decoder.flush();
  }

  nvc_status receive(nvc_frame* frame) {
    known_size(frame);
    cancellation_.check();
    if (!output_.has_result()) return decoder_ ? NVC_NEED_MORE : NVC_END;
    output_.receive(frame);
    return NVC_OK;
  }

  void finish() {
    running().finish(std::nullopt);
    decoder_.reset();
  }

  void reset() {
    cancellation_.check();
    start();
    output_.clear();
    has_keyframe_ = false;
  }

  void cancel() { cancellation_.request(); }

 private:
  // Far more than can be in flight. Those of lost frames are never claimed.
  static constexpr std::size_t kMostPacketTimes = 1024;

  void start() {
    const auto show = [this](const Frame& frame, std::int64_t number, bool concealed) {
      cancellation_.check();
      const auto sent = packet_times_.lower_bound(frame.timestamp);
      const bool is_known = sent != packet_times_.end() && sent->first == frame.timestamp;
      const DecoderOutput::Result result{frame, number, concealed, is_known ? sent->second : INT64_MIN};
      if (is_known) packet_times_.erase(sent);
      io_.on_frame != nullptr ? output_.show(result) : output_.keep(result);
    };
    const auto report = [this](const Loss& loss) {
      io_.on_loss != nullptr ? output_.report(loss) : output_.keep({.loss = loss.describe()});
    };
    clock_ = PacketClock(coded_);
    decoder_.emplace(shared_->engine, coded_, clock_, show, report, output_.options());
    packet_times_.clear();
    next_packet_.reset();
  }

  // The caller's format may be the 4:2:0 one that a reader gives for any stream, or name no model. True if
  // that mattered.
  bool adopt(const VideoFormat& coded, std::shared_ptr<const SharedEngine> shared) {
    has_keyframe_ = true;
    if (coded == coded_ && shared == shared_) return false;
    const std::optional<std::int64_t> next_packet = next_packet_;
    coded_ = coded;
    shared_ = std::move(shared);
    output_.set_coded_format(coded);
    start();
    // The new decoder reports the packets so far as missing.
    next_packet_ = next_packet;
    if (next_packet) decoder_->decoder().skip_to(first_packet_);
    return true;
  }

  RecoveringDecoder& running() {
    cancellation_.check();
    require(decoder_.has_value(), "the decoder has been finished; reset it");
    return decoder_->decoder();
  }

  nvc_engine engine_;
  std::uint64_t model_hash_;
  std::shared_ptr<const SharedEngine> shared_;
  VideoFormat format_;
  VideoFormat coded_ = format_;
  PacketClock clock_{format_};
  Cancellation cancellation_;
  nvc_io io_;
  DecoderOutput output_;
  std::multimap<std::int64_t, std::int64_t> packet_times_;  // the caller's, by those in the packets' data
  bool has_keyframe_ = false;
  std::int64_t first_packet_ = 0;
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
