#include "codec/api/pixels.h"
#include "codec/common/packet_spool.h"
#include "codec/container/container_layout.h"
#include "codec/container/stream_writer.h"
#include "codec/syntax/packet_syntax.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_writer {
 public:
  nvc_writer(const nvc_engine* engine, const nvc_format& format, const char* options, const nvc_io& io)
      : io_(io), model_hash_(format.model_hash), header_{model_hash_, import_format(format)} {
    parse_options(options,
                  {{"embed-model", number_into(embeds_, 0, 1)}, {"retime", number_into(retimes_, 0, 1)}});
    require(io.write != nullptr, "the write function is NULL");
    require(engine != nullptr || (format.model_hash != 0 && !embeds_),
            "without an engine, the format needs a model_hash and no model can be embedded");
    if (engine != nullptr) header_.model_hash = engine_.emplace(*engine).model_for(model_hash_);
    check(header_);
  }

  void add_track(const nvc_track& track) {
    std::vector<Track>& tracks = header_.metadata.tracks;
    tracks.push_back(import_track(track));
    keep_or([&] { tracks.pop_back(); });
  }

  void set_metadata(const nvc_metadata& from) {
    Metadata other = import_metadata(from);
    const auto exchange = [&] {
      other.tracks = std::move(header_.metadata.tracks);
      std::swap(other, header_.metadata);
    };
    exchange();
    keep_or(exchange);
  }

  void write(const nvc_packet& packet) {
    StreamPacket own = import_packet(packet);
    require(stream_ || own.keyframe, "a stream must start with a keyframe");
    if (const auto coded = stream_ ? std::nullopt : coded_format(header_.format, own)) {
      header_.format = *coded;
      if (engine_) header_.model_hash = engine_->model_for(named_model(model_hash_, own));
    }
    if (retimes_ && own.keyframe) retime(own, packet.timestamp);
    open().write(own, own.hidden);
  }

  void write(const nvc_track_packet& packet) {
    TrackPacket own = import_track_packet(packet);
    container::check_packet(own, header_.metadata.tracks.size());
    stream_ ? open().add(std::move(own)) : early_.push(std::move(own));
  }

  void finish(std::int64_t last_duration) {
    require(last_duration >= 0, "the last frame's duration is negative");
    open().finish(last_duration);
    finished_ = true;
  }

 private:
  static void check(const StreamHeader& header) { static_cast<void>(container::pack_header(header)); }

  [[nodiscard]] std::span<const std::uint8_t> embedded_model() const {
    if (!engine_ || !embeds_) return {};
    const std::vector<std::uint8_t>& own = engine_->shared->own_model_file;
    return own.empty() ? built_in_model_file(header_.model_hash) : own;
  }

  // The other frames' times follow from their keyframe's. Matroska rounds to milliseconds, which is no move.
  void retime(Packet& keyframe, std::int64_t timestamp) {
    CodedFrame frame = parse_packet(keyframe);
    const auto bounded = [](std::int64_t time) { return std::clamp(time, -kMaxTime, kMaxTime); };
    const std::int64_t shift = bounded(timestamp) - bounded(frame.header.timestamp_offset);
    if (std::abs(shift - shift_) > rescale_time(1, {1, 1000}, header_.format.time_base)) shift_ = shift;
    if (shift_ == 0) return;
    frame.header.timestamp_offset = bounded(frame.header.timestamp_offset) + shift_;
    keyframe = write_packet(frame);
  }

  // After a change to the header.
  void keep_or(const std::function<void()>& undo) const {
    try {
      require(!stream_ && early_.empty(), "tracks and metadata come before the first packet");
      check(header_);
    } catch (const Error&) {
      undo();
      throw;
    }
  }

  void emit(std::span<const std::uint8_t> bytes) const {
    while (!bytes.empty()) {
      const std::int64_t count = io_.write(io_.user, bytes.data(), bytes.size());
      if (count <= 0 || count > std::ssize(bytes)) throw Error(ErrorKind::kFailed, "cannot write the stream");
      bytes = bytes.subspan(count);
    }
  }

  StreamWriter& open() {
    require(!finished_, "the writer has been finished");
    if (!stream_) {
      stream_.emplace([this](auto bytes) { emit(bytes); }, header_, embedded_model());
      while (!early_.empty()) stream_->add(early_.pop());
    }
    return *stream_;
  }

  nvc_io io_;
  std::optional<nvc_engine> engine_;
  std::uint64_t model_hash_;  // the caller's
  StreamHeader header_;
  bool embeds_ = false;
  bool retimes_ = false;
  std::int64_t shift_ = 0;
  PacketSpool early_;
  std::optional<StreamWriter> stream_;  // none until the first keyframe has completed the header
  bool finished_ = false;
};

nvc_status nvc_writer_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                             const nvc_io* io, nvc_writer** writer) {
  return guarded([&] {
    required(writer) = nullptr;
    *writer = new nvc_writer(engine, sized(format), options, import_io(io));
  });
}

nvc_status nvc_writer_add_track(nvc_writer* writer, const nvc_track* track) {
  return guarded([&] { required(writer).add_track(sized(track)); });
}

nvc_status nvc_writer_set_metadata(nvc_writer* writer, const nvc_metadata* metadata) {
  return guarded([&] { required(writer).set_metadata(sized(metadata)); });
}

nvc_status nvc_writer_write(nvc_writer* writer, const nvc_packet* packet) {
  return guarded([&] { required(writer).write(sized(packet)); });
}

nvc_status nvc_writer_write_audio(nvc_writer* writer, const nvc_track_packet* packet) {
  return guarded([&] { required(writer).write(sized(packet)); });
}

nvc_status nvc_writer_finish(nvc_writer* writer, int64_t last_duration) {
  return guarded([&] { required(writer).finish(last_duration); });
}

void nvc_writer_destroy(nvc_writer* writer) { delete writer; }
