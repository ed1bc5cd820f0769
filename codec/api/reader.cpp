#include <cstdio>
#include <utility>

#include "codec/api/decoder_output.h"
#include "codec/container/stream_decoder.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_reader {
 public:
  nvc_reader(const nvc_io& io, bool all_tracks)
      : io_(io),
        container_([this](std::span<std::uint8_t> bytes) { return fill(bytes); }, random_access()),
        clock_(header().format),
        metadata_(exporter_.metadata(header().metadata)) {
    for (const Track& track : header().metadata.tracks) {
      const bool is_offered = all_tracks || track.kind == TrackKind::kAudio;
      track_numbers_.push_back(is_offered ? std::ssize(tracks_) : -1);
      if (is_offered) tracks_.push_back(exporter_.track(track));
    }
  }

  [[nodiscard]] nvc_format format() const { return export_format(header().format, header().model_hash); }
  [[nodiscard]] const nvc_metadata& metadata() const { return metadata_; }

  [[nodiscard]] const nvc_track& track(std::int32_t index) const {
    require(index >= 0 && index < std::ssize(tracks_), "the stream has no such track");
    return tracks_[index];
  }

  [[nodiscard]] nvc_stream_info describe() const {
    const std::optional<StreamEnd>& end = container_.end();
    const std::vector<std::uint8_t>& model = container_.model();
    return {.frames = end ? end->shown_frames() : -1,
            .last_duration = decoded_duration_.value_or(end ? end->last_duration : 0),
            .model = model.empty() ? nullptr : model.data(),
            .model_size = model.size(),
            .model_is_damaged = header().has_model && model.empty() ? 1 : 0,
            .audio_tracks = static_cast<std::int32_t>(
                std::ranges::count(tracks_, std::int32_t{NVC_TRACK_AUDIO}, &nvc_track::kind)),
            .tracks = std::ssize(tracks_),
            .hidden_frames = end ? end->hidden : -1};
  }

  nvc_status read(nvc_packet* to) {
    cancellation_.check();
    known_size(to);
    container_.set_track_sink(track_sink());
    lent_ = container_.read();
    if (!lent_) return NVC_END;
    fill_in(to, export_packet(*lent_, clock_.add(*lent_)));
    return NVC_OK;
  }

  void seek(std::int64_t frame) {
    cancellation_.check();
    require(container_.can_seek(), "going back or seeking needs a seek function that works");
    const std::optional<StreamEnd>& end = container_.end();
    require(frame == 0 || (frame > 0 && (!end || frame < end->shown_frames())),
            "the stream has no such frame");
    container_.seek(frame);
  }

  void decode(const SharedEngine& shared, const char* options) {
    cancellation_.check();
    constexpr std::int64_t kLargest = std::int64_t{1} << 60;
    std::int64_t first = 0;
    std::optional<std::int64_t> count;
    const DecoderOutput output(
        shared, format(), io_, options,
        {{"seek", number_into(first, 0, kLargest)}, {"frames", number_into(count, 1, kLargest)}});
    std::optional<Loss> last_loss;
    const StreamSinks sinks{std::bind_front(&DecoderOutput::show, &output),
                            [&](const Loss& loss) { output.report(last_loss.emplace(loss)); }, track_sink(),
                            [this] { return cancellation_.is_requested(); }};
    decoded_duration_ =
        decode_stream(shared.engine, container_, {first, count ? first + *count : FrameRange().end}, sinks,
                      output.options());
    cancellation_.check();
    if (last_loss) throw Error(ErrorKind::kDamaged, last_loss->describe());
  }

  void cancel() { cancellation_.request(); }

 private:
  [[nodiscard]] const StreamHeader& header() const { return container_.header(); }

  [[nodiscard]] TrackSink track_sink() const {
    if (io_.on_audio == nullptr) return {};
    return [this](const TrackPacket& packet) {
      if (track_numbers_[packet.track] < 0) return;
      Exporter exporter;
      nvc_track_packet view = exporter.packet(packet);
      view.track = track_numbers_[packet.track];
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

  // The stream starts where the caller's file stands. Seeking fails on a pipe, which can still be read.
  [[nodiscard]] RandomAccess random_access() const {
    const std::int64_t start = io_.seek != nullptr ? io_.seek(io_.user, 0, SEEK_CUR) : -1;
    const std::int64_t end = start >= 0 ? io_.seek(io_.user, 0, SEEK_END) : -1;
    if (end < 0) return {};
    return {std::max<std::int64_t>(end - start, 0), [this, start](std::int64_t offset) {
              if (io_.seek(io_.user, start + offset, SEEK_SET) < 0)
                throw Error(ErrorKind::kFailed, "cannot seek in the stream");
            }};
  }

  nvc_io io_;
  Cancellation cancellation_;
  ContainerReader container_;
  PacketClock clock_;
  Exporter exporter_;
  nvc_metadata metadata_;
  std::vector<nvc_track> tracks_;
  std::vector<std::int64_t> track_numbers_;  // of the stream's tracks among those; -1 if they are not offered
  std::optional<std::int64_t> decoded_duration_;
  std::optional<StreamPacket> lent_;
};

nvc_status nvc_reader_create(const char* options, const nvc_io* io, nvc_reader** reader) {
  return guarded([&] {
    required(reader) = nullptr;
    require(import_io(io).read != nullptr, "the read function is NULL");
    bool all_tracks = false;
    parse_options(options, {{"tracks", choice_into(all_tracks, {{"audio", false}, {"all", true}})}});
    *reader = new nvc_reader(import_io(io), all_tracks);
  });
}

nvc_status nvc_reader_describe(const nvc_reader* reader, nvc_stream_info* info) {
  return guarded([&] { fill_in(info, required(reader).describe()); });
}

nvc_status nvc_reader_format(const nvc_reader* reader, nvc_format* format) {
  return guarded([&] { fill_in(format, required(reader).format()); });
}

nvc_status nvc_reader_track(const nvc_reader* reader, int32_t index, nvc_track* track) {
  return guarded([&] { fill_in(track, required(reader).track(index)); });
}

nvc_status nvc_reader_metadata(const nvc_reader* reader, nvc_metadata* metadata) {
  return guarded([&] { fill_in(metadata, required(reader).metadata()); });
}

nvc_status nvc_reader_read(nvc_reader* reader, nvc_packet* packet) {
  return guarded([&] { return required(reader).read(packet); });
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
