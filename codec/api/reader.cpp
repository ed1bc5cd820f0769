#include <utility>

#include "codec/api/decoder_output.h"
#include "codec/api/shared_file.h"
#include "codec/container/frame_index.h"
#include "codec/container/stream_decoder.h"
#include "codec/container/trim.h"

using namespace nvc;
using namespace nvc::api;

namespace {

constexpr std::int64_t kLargestNumber = std::int64_t{1} << 60;

// The options seek=N and frames=N.
struct RangeOptions {
  std::int64_t first = 0;
  std::optional<std::int64_t> count;

  [[nodiscard]] OptionTable table() {
    return {{"seek", number_into(first, 0, kLargestNumber)},
            {"frames", number_into(count, 1, kLargestNumber)}};
  }
  [[nodiscard]] FrameRange range() const { return {first, count ? first + *count : FrameRange().end}; }
};

// Split at the keyframes that can be sought, so that the GOPs in between are not read.
std::deque<FrameRange> ranges_of(std::span<const std::int64_t> numbers, const ContainerReader& reader) {
  const auto gop_of = [&](std::int64_t number) -> std::ptrdiff_t {
    if (!reader.can_seek() || !reader.end()) return 0;
    const auto& index = reader.end()->index;
    const auto shown_before = [](const KeyframeEntry& entry) { return entry.frame - entry.hidden_before; };
    return std::ranges::upper_bound(index, number, {}, shown_before) - index.begin();
  };
  std::deque<FrameRange> ranges;
  for (const std::int64_t number : numbers) {
    require(number >= (ranges.empty() ? 0 : ranges.back().end) && number <= kLargestNumber,
            "the frames' numbers must rise, from 0 on");
    if (ranges.empty() || gop_of(number) != gop_of(ranges.back().first)) ranges.push_back({number});
    ranges.back().end = number + 1;
    ranges.back().picks.push_back(number);
  }
  return ranges;
}

}  // namespace

struct nvc_reader {
 public:
  nvc_reader(const nvc_io& io, bool all_tracks, bool all_formats)
      : io_(io),
        file_(io),
        container_(file_.open()),
        format_(all_formats ? header().format : basic_format(header().format)),
        packets_(header().format, NVC_REORDER_DEPTH),
        metadata_(exporter_.metadata(header().metadata)) {
    for (const Track& track : header().metadata.tracks) {
      const bool is_offered = all_tracks || track.kind == TrackKind::kAudio;
      track_numbers_.push_back(is_offered ? std::ssize(tracks_) : -1);
      if (is_offered) tracks_.push_back(exporter_.track(track));
    }
  }

  [[nodiscard]] nvc_format format() const { return export_format(format_, header().model_hash); }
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
    selection_.reset();
    container_.set_track_sink(track_sink());
    do {
      lent_ = container_.read();
      if (!lent_) return NVC_END;
    } while (start_ && lent_->number < start_->keyframe);
    fill_in(to, packets_.view(*lent_));
    return NVC_OK;
  }

  void seek(std::int64_t frame) {
    require_seeking();
    require(has_frame(frame), "the stream has no such frame");
    restart();
    container_.seek(frame);
  }

  void seek_time(std::int64_t timestamp) {
    const std::optional<FramePosition> frame = index().at_time(timestamp);
    restart();
    container_.seek(frame ? frame->number : 0, !tracks_.empty());
    if (frame && frame->keyframe > 0) start_ = frame;
  }

  nvc_status find(std::optional<FramePosition> (FrameIndex::*lookup)(std::int64_t), std::int64_t key,
                  nvc_position* to) {
    known_size(to);
    const std::optional<FramePosition> frame = (index().*lookup)(key);
    if (!frame) return NVC_END;
    fill_in(to, {0, frame->number, frame->timestamp, frame->duration, frame->keyframe_time});
    return NVC_OK;
  }

  void decode(const nvc_engine& engine, const char* options) {
    cancellation_.check();
    const auto shared = engine.for_model(header().model_hash);
    RangeOptions range;
    DecoderOutput output(*shared, format_, header().model_hash, io_, options, range.table());
    output.set_coded_format(header().format);
    restart();
    std::optional<Loss> last_loss;
    const StreamSinks sinks{[&](const Frame& frame, std::int64_t number, bool concealed) {
                              output.show({frame, number, concealed, frame.timestamp});
                            },
                            [&](const Loss& loss) { output.report(last_loss.emplace(loss)); }, track_sink(),
                            [this] { return cancellation_.is_requested(); }};
    decoded_duration_ = decode_stream(shared->engine, container_, range.range(), sinks, output.options());
    cancellation_.check();
    if (last_loss) throw Error(ErrorKind::kDamaged, last_loss->describe());
  }

  void select(const nvc_engine& engine, std::span<const std::int64_t> numbers, const char* options) {
    cancellation_.check();
    const auto shared = engine.for_model(header().model_hash);
    RangeOptions range;
    auto output = std::make_unique<DecoderOutput>(*shared, format_, header().model_hash, io_, options,
                                                  numbers.empty() ? range.table() : OptionTable());
    output->set_coded_format(header().format);
    auto ranges = numbers.empty() ? std::deque{range.range()} : ranges_of(numbers, container_);
    require(has_frame(numbers.empty() ? range.first : numbers.back()), "the stream has no such frame");
    restart();
    selection_ = std::make_unique<Selection>(Selection{shared, std::move(output), std::move(ranges)});
  }

  nvc_status receive(nvc_frame* frame) {
    known_size(frame);
    require(selection_ != nullptr, "no frames are selected");
    auto& [shared, output, ranges, decoder] = *selection_;
    while (!output->has_result()) {
      cancellation_.check();
      if (ranges.empty()) return NVC_END;
      if (!decoder) decoder = start_decoding(*selection_);
      if (const auto duration = decoder->step()) {
        decoded_duration_ = duration;
        decoder.reset();
        ranges.pop_front();
      }
    }
    output->receive(frame);
    return NVC_OK;
  }

  void cancel() { cancellation_.request(); }

 private:
  struct Selection {
    std::shared_ptr<const SharedEngine> shared;
    std::unique_ptr<DecoderOutput> output;
    std::deque<FrameRange> ranges;
    std::unique_ptr<StreamDecoder> decoder;  // of the first range
  };

  [[nodiscard]] const StreamHeader& header() const { return container_.header(); }

  [[nodiscard]] bool has_frame(std::int64_t frame) const {
    const std::optional<StreamEnd>& end = container_.end();
    return frame == 0 || (frame > 0 && (!end || frame < end->shown_frames()));
  }

  void require_seeking() const {
    cancellation_.check();
    require(container_.can_seek(), "going back or seeking needs a seek function that works");
  }

  FrameIndex& index() {
    require_seeking();
    return index_ ? *index_ : index_.emplace(index_reader_.emplace(file_.open()));
  }

  void restart() {
    selection_.reset();
    start_.reset();
    packets_ = {header().format, NVC_REORDER_DEPTH};
  }

  std::unique_ptr<StreamDecoder> start_decoding(const Selection& selection) {
    DecoderOutput& output = *selection.output;
    const FrameRange& range = selection.ranges.front();
    StreamSinks sinks{[&output](const Frame& frame, std::int64_t number, bool concealed) {
                        output.keep({frame, number, concealed, frame.timestamp});
                      },
                      [&output](const Loss& loss) { output.keep({.loss = loss.describe()}); },
                      range.picks.empty() ? track_sink() : TrackSink()};
    return std::make_unique<StreamDecoder>(selection.shared->engine, container_, range, std::move(sinks),
                                           output.options());
  }

  // After a seek by time: whether the packet ends too early to matter.
  [[nodiscard]] bool is_before_start(const TrackPacket& packet) const {
    const Track& track = header().metadata.tracks[packet.track];
    const Rational base = header().format.time_base;
    return start_ &&
           rescale_time(packet.timestamp + packet.duration, track.time_base, base) + preroll_of(track, base) <
               start_->keyframe_time;
  }

  [[nodiscard]] TrackSink track_sink() const {
    if (io_.on_audio == nullptr) return {};
    return [this](const TrackPacket& packet) {
      if (track_numbers_[packet.track] < 0 || is_before_start(packet)) return;
      Exporter exporter;
      nvc_track_packet view = exporter.packet(packet);
      view.track = track_numbers_[packet.track];
      check_callback(io_.on_audio(io_.user, &view), "on_audio");
    };
  }

  nvc_io io_;
  Cancellation cancellation_;
  SharedFile file_;
  ContainerReader container_;
  VideoFormat format_;  // as the caller sees it
  PacketExporter packets_;
  Exporter exporter_;
  nvc_metadata metadata_;
  std::vector<nvc_track> tracks_;
  std::vector<std::int64_t> track_numbers_;  // of the stream's tracks among those; -1 if they are not offered
  std::optional<std::int64_t> decoded_duration_;
  std::optional<StreamPacket> lent_;
  std::optional<ContainerReader> index_reader_;
  std::optional<FrameIndex> index_;
  std::optional<FramePosition> start_;  // after a seek by time
  std::unique_ptr<Selection> selection_;
};

nvc_status nvc_reader_create(const char* options, const nvc_io* io, nvc_reader** reader) {
  return guarded([&] {
    required(reader) = nullptr;
    require(import_io(io).read != nullptr, "the read function is NULL");
    bool all_tracks = false;
    bool all_formats = false;
    parse_options(options, {{"tracks", choice_into(all_tracks, {{"audio", false}, {"all", true}})},
                            {"formats", choice_into(all_formats, {{"420", false}, {"all", true}})}});
    *reader = new nvc_reader(import_io(io), all_tracks, all_formats);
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
  return guarded([&] { required(reader).decode(required(engine), options); });
}

nvc_status nvc_reader_seek_time(nvc_reader* reader, int64_t timestamp) {
  return guarded([&] { required(reader).seek_time(timestamp); });
}

nvc_status nvc_reader_find_number(nvc_reader* reader, int64_t number, nvc_position* position) {
  return guarded([&] { return required(reader).find(&FrameIndex::at_number, number, position); });
}

nvc_status nvc_reader_find_time(nvc_reader* reader, int64_t timestamp, nvc_position* position) {
  return guarded([&] { return required(reader).find(&FrameIndex::at_time, timestamp, position); });
}

nvc_status nvc_reader_select(nvc_reader* reader, const nvc_engine* engine, const int64_t* numbers,
                             size_t count, const char* options) {
  return guarded([&] {
    required(reader).select(required(engine), {count > 0 ? &required(numbers) : nullptr, count}, options);
  });
}

nvc_status nvc_reader_receive(nvc_reader* reader, nvc_frame* frame) {
  return guarded([&] { return required(reader).receive(frame); });
}

void nvc_reader_cancel(nvc_reader* reader) {
  if (reader != nullptr) reader->cancel();
}

void nvc_reader_destroy(nvc_reader* reader) { delete reader; }
