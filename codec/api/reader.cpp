#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "codec/api/decoder_output.h"
#include "codec/container/packet_clock.h"
#include "codec/container/stream_decoder.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_reader {
 public:
  explicit nvc_reader(const nvc_io& io)
      : io_(io),
        index_(read_index()),
        container_([this](std::span<std::uint8_t> bytes) { return fill(bytes); }),
        model_(container_.take_model()),
        beginning_{0, container_.bytes_read()},
        clock_(header().format) {}

  [[nodiscard]] const StreamHeader& header() const { return container_.header(); }
  [[nodiscard]] nvc_format format() const { return export_format(header().format, header().model_hash); }

  [[nodiscard]] nvc_stream_info describe() const {
    const std::optional<StreamEnd>& end = known_end();
    return {.frames = end ? end->frames : -1,
            .last_duration = decoded_duration_.value_or(end ? end->last_duration : 0),
            .model = model_.empty() ? nullptr : model_.data(),
            .model_size = model_.size(),
            .model_is_damaged = header().has_model && model_.empty() ? 1 : 0,
            .audio_tracks = static_cast<std::int32_t>(header().audio.size())};
  }

  nvc_status read(nvc_packet& to) {
    cancellation_.check();
    has_moved_ = true;
    container_.set_audio_sink(audio_sink());
    lent_ = container_.read();
    if (!lent_) return NVC_END;
    fill_in(to, export_packet(*lent_, clock_.timestamp_of(*lent_), container_.frames_passed() - 1));
    return NVC_OK;
  }

  void seek(std::int64_t frame) {
    cancellation_.check();
    require(start_ >= 0, "going back or seeking needs a seek function that works");
    require(frame == 0 || (frame > 0 && (!index_ || frame < index_->frames)), "the stream has no such frame");
    const KeyframeEntry keyframe = start_for(frame);
    move_to(start_ + keyframe.offset, SEEK_SET);
    container_.restart_at(keyframe);
    has_moved_ = true;
  }

  void decode(const SharedEngine& shared, const char* options) {
    cancellation_.check();
    constexpr std::int64_t kLargest = std::int64_t{1} << 60;
    std::int64_t first = 0;
    std::optional<std::int64_t> count;
    const DecoderOutput output(
        shared, format(), io_, options,
        {{"seek", number_into(first, 0, kLargest)}, {"frames", number_into(count, 1, kLargest)}});
    refuse_past_end(first);
    if (has_moved_ || start_for(first) != beginning_) seek(first);
    has_moved_ = true;

    std::optional<Loss> last_loss;
    const StreamSinks sinks{[&](const Frame& frame, std::int64_t number) { output.show(frame, number); },
                            [&](const Loss& loss) { output.report(last_loss.emplace(loss)); }, audio_sink(),
                            [this] { return cancellation_.is_requested(); }};
    decoded_duration_ =
        decode_stream(shared.engine, container_, {first, count ? first + *count : FrameRange().end}, sinks,
                      output.options());
    cancellation_.check();
    refuse_past_end(first);
    if (last_loss) throw Error(ErrorKind::kDamaged, last_loss->describe());
  }

  void cancel() { cancellation_.request(); }

 private:
  [[nodiscard]] const std::optional<StreamEnd>& known_end() const {
    return index_ ? index_ : container_.end();
  }

  void refuse_past_end(std::int64_t frame) const {
    if (const auto& end = known_end(); end && frame > 0 && frame >= end->frames)
      throw Error(ErrorKind::kFailed,
                  fmt::format("the stream has no frame {}; its last is {}", frame, end->frames - 1));
  }

  // Audio may stand before the first keyframe.
  [[nodiscard]] KeyframeEntry start_for(std::int64_t frame) const {
    const auto keyframe = index_ ? index_->keyframe_for(frame) : std::nullopt;
    return keyframe && keyframe->frame > 0 && keyframe->offset < size_ ? *keyframe : beginning_;
  }

  [[nodiscard]] TrackSink audio_sink() const {
    if (io_.on_audio == nullptr) return {};
    return [this](const TrackPacket& packet) {
      const nvc_audio_packet view = export_audio(packet);
      check_callback(io_.on_audio(io_.user, &view), "on_audio");
    };
  }

  [[nodiscard]] std::size_t fill(std::span<std::uint8_t> bytes) const {
    std::size_t filled = 0;
    for (std::int64_t count = 1; count > 0 && filled < bytes.size(); filled += count) {
      count = io_.read(io_.user, bytes.data() + filled, bytes.size() - filled);
      if (count < 0 || std::cmp_greater(count, bytes.size() - filled))
        throw Error(ErrorKind::kFailed, "cannot read the stream");
    }
    return filled;
  }

  void move_to(std::int64_t offset, int whence) const {
    if (io_.seek(io_.user, offset, whence) < 0) throw Error(ErrorKind::kFailed, "cannot seek in the stream");
  }

  std::optional<StreamEnd> read_index() {
    // It fails on a pipe, which can still be read from front to back.
    start_ = io_.seek != nullptr ? io_.seek(io_.user, 0, SEEK_CUR) : -1;
    const std::int64_t end = start_ >= 0 ? io_.seek(io_.user, 0, SEEK_END) : -1;
    if (end < 0) return std::nullopt;
    size_ = end - start_;
    std::vector<std::uint8_t> tail(std::clamp<std::int64_t>(size_, 0, kStreamTailBytes));
    move_to(end - std::ssize(tail), SEEK_SET);
    tail.resize(fill(tail));
    move_to(start_, SEEK_SET);
    return find_stream_end(tail);
  }

  nvc_io io_;
  Cancellation cancellation_;
  std::int64_t start_ = -1;  // of the stream in the caller's file; negative if that cannot seek
  std::int64_t size_ = 0;
  std::optional<StreamEnd> index_;
  ContainerReader container_;
  std::vector<std::uint8_t> model_;
  KeyframeEntry beginning_;
  PacketClock clock_;
  bool has_moved_ = false;
  std::optional<std::int64_t> decoded_duration_;
  std::optional<Packet> lent_;
};

nvc_status nvc_reader_create(const char* options, const nvc_io* io, nvc_reader** reader) {
  return guarded([&] {
    required(reader) = nullptr;
    require(import_io(io).read != nullptr, "the read function is NULL");
    parse_options(options, {});
    *reader = new nvc_reader(import_io(io));
  });
}

nvc_status nvc_reader_describe(const nvc_reader* reader, nvc_stream_info* info) {
  return guarded([&] { fill_in(sized(info), required(reader).describe()); });
}

nvc_status nvc_reader_format(const nvc_reader* reader, nvc_format* format) {
  return guarded([&] { fill_in(sized(format), required(reader).format()); });
}

nvc_status nvc_reader_track(const nvc_reader* reader, int32_t index, nvc_audio_track* track) {
  return guarded([&] {
    const std::vector<Track>& tracks = required(reader).header().audio;
    require(index >= 0 && index < std::ssize(tracks), "the stream has no such track");
    fill_in(sized(track), export_track(tracks[index]));
  });
}

nvc_status nvc_reader_read(nvc_reader* reader, nvc_packet* packet) {
  return guarded([&] { return required(reader).read(sized(packet)); });
}

nvc_status nvc_reader_seek(nvc_reader* reader, int64_t frame) {
  return guarded([&] { required(reader).seek(frame); });
}

nvc_status nvc_reader_decode(nvc_reader* reader, const nvc_engine* engine, const char* options) {
  return guarded([&] { required(reader).decode(*required(engine).shared, options); });
}

void nvc_reader_cancel(nvc_reader* reader) {
  if (reader != nullptr) reader->cancel();
}

void nvc_reader_destroy(nvc_reader* reader) { delete reader; }
