// Decodes whatever libav can, and gives each frame a usable time.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/file_error.h"
#include "io/frame_rate.h"
#include "io/libav.h"
#include "io/libav/converter.h"
#include "io/libav/demuxer.h"
#include "io/libav/image_survey.h"
#include "io/libav/side_data.h"
#include "io/libav/tags.h"
#include "io/libav/video_format.h"
#include "io/pixel_format.h"
#include "io/privacy.h"

namespace nvc {
namespace libav {
namespace {

constexpr std::int64_t kMaxHeldBytes = std::int64_t{256} << 20;

using Time = std::optional<std::int64_t>;

Time time_of(const AVFrame* picture) {
  return picture != nullptr && is_known(picture->best_effort_timestamp) ? Time(picture->best_effort_timestamp)
                                                                        : std::nullopt;
}

std::int64_t duration_of(const AVFrame& picture) {
#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 30, 100)
  return picture.duration;
#else
  return picture.pkt_duration;
#endif
}

// Makes the frames' times rise. A frame whose time is missing, repeated or stray goes between its neighbours,
// and the others stay where they are, in step with the sound.
class Timeline {
 public:
  // Whether place() needs the next frame's time.
  [[nodiscard]] bool doubts(Time time) const {
    return !time || (last_ && (*time <= *last_ || *time - *last_ > 2 * duration_));
  }

  std::int64_t place(Time time, Time next, std::int64_t duration) {
    if (!last_) {
      last_ = time.value_or(next ? *next - duration : 0);
    } else if (time > last_ && !(next > last_ && next < time)) {
      last_ = time;
    } else {
      // Frames that are late must catch up.
      std::int64_t step = time && time < last_ && time != stated_ ? duration_ / 4 : duration_;
      if (next > last_) step = std::min(step, (*next - *last_) / 2);
      last_ = std::min(*last_ + std::max<std::int64_t>(step, 1), kMaxTime);
    }
    stated_ = time;
    duration_ = duration;
    return *last_;
  }

 private:
  Time last_;
  Time stated_;
  std::int64_t duration_ = 0;
};

bool is_image(AVCodecID codec) {
  const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec);
  return descriptor != nullptr && descriptor->mime_types != nullptr &&
         std::string_view(descriptor->mime_types[0]).starts_with("image/");
}

// libav's own decoders pass over WebM's alpha.
const char* alpha_decoder(const AVStream& stream) {
  if (av_dict_get(stream.metadata, "alpha_mode", nullptr, 0) == nullptr) return nullptr;
  if (stream.codecpar->codec_id == AV_CODEC_ID_VP8) return "libvpx";
  return stream.codecpar->codec_id == AV_CODEC_ID_VP9 ? "libvpx-vp9" : nullptr;
}

class Source final : public FrameSource {
 public:
  Source(const std::string& path, std::unique_ptr<InputFile> file, const std::vector<std::string>& images,
         const ReaderOptions& options)
      : options_(options),
        demuxer_(path, std::move(file), images, options),
        coded_(*demuxer_.stream().codecpar) {
    decoder_ =
        open_decoder(coded_, demuxer_.stream().time_base, options.threads, alpha_decoder(demuxer_.stream()));
    if (!decoder_) {
      throw file_error(
          name(), fmt::format("libav has no decoder for its video ({})", avcodec_get_name(coded_.codec_id)));
    }
    if (peek(0) == nullptr) throw no_frames();
    AVFrame& first = *peek(0);
    format_ = read_format(name(), demuxer_.stream(), first, options.on_notice);
    // Images in colour may follow a grey one.
    if (is_image(coded_.codec_id) && format_.color.matrix == kUnspecifiedMatrix)
      format_.color.matrix = kBt601Matrix;
    converter_.emplace(Converter::for_input(
        name(), first, format_, options,
        widen_to_images(nearest_layout(first), coded_, demuxer_.input().images(), options.cancel)));
    choose_timing();
    if (options.keep_tracks) describe(first);
  }

  [[nodiscard]] const VideoFormat& format() const override { return format_; }
  [[nodiscard]] std::int64_t last_duration() const override { return last_duration_; }
  [[nodiscard]] Metadata metadata() const override { return metadata_; }
  [[nodiscard]] std::span<PacketSpool> packets() override {
    return demuxer_.spools().first(metadata_.tracks.size());
  }

  [[nodiscard]] std::vector<std::string> other_files() const override {
    const auto& files = demuxer_.surveyed().files();
    return {files.begin(), files.end()};
  }

  [[nodiscard]] std::optional<std::int64_t> expected_frames() const override {
    if (const auto& images = demuxer_.input().images(); !images.empty()) return std::ssize(images);
    if (demuxer_.stream().nb_frames > 0) return demuxer_.stream().nb_frames;
    const double frames =
        static_cast<double>(demuxer_.input().context().duration) / AV_TIME_BASE * format_.frame_rate.value();
    return frames >= 1 && frames < 1e12 ? Time(std::llround(frames)) : std::nullopt;
  }

  bool read(Frame& frame) override {
    const Time time = skip();
    if (!time) return false;
    converter_->convert(*picture_, frame);
    frame.timestamp = *time;
    return true;
  }

  // Only decoding counts frames exactly: packets may be hidden, damaged, or half a frame each.
  Time skip() override {
    if (!next_time()) return std::nullopt;
    picture_ = std::move(ahead_.front());
    ahead_.pop_front();
    last_duration_ = usable_duration(*picture_);
    last_time_ = std::exchange(next_time_, std::nullopt);
    return last_time_;
  }

  Time next_time() override {
    if (next_time_ || peek(0) == nullptr) return next_time_;
    const Time time = timed_ ? time_of(peek(0)) : std::nullopt;
    const Time next = timed_ && timeline_.doubts(time) ? time_of(peek(1)) : std::nullopt;
    next_time_ = timeline_.place(time, next, usable_duration(*peek(0)));
    if (last_time_) last_duration_ = *next_time_ - *last_time_;
    return next_time_;
  }

  // Holds the packets since the last keyframe, until it is known that no later one will do.
  void approach(std::int64_t time, const std::function<void()>& tidy) override {
    if (!timed_ || draining_ || !has_timestamps(demuxer_.input().context())) return;
    // Some keyframes only begin a gradual refresh.
    time -= first_tick_at(1, format_.time_base);
    if (demuxer_.seek_before(time)) restart_decoder(time);
    for (std::int64_t bytes = 0;
         bytes < kMaxHeldBytes && !(options_.cancel != nullptr && *options_.cancel);) {
      const AVPacket* packet = held_.emplace_back(demuxer_.read()).packet.get();
      if (packet == nullptr) break;
      const std::int64_t shown = is_known(packet->pts) ? packet->pts : packet->dts;
      if (is_known(shown) && shown > time) break;
      bytes += packet->size;
      if (!is_known(shown) || (packet->flags & AV_PKT_FLAG_KEY) == 0) continue;
      held_.erase(held_.begin(), held_.end() - 1);
      bytes = 0;
      restart_decoder(shown);
      tidy();
    }
  }

  void read_tracks_until(std::int64_t time) override {
    const double tick = format_.time_base.value();
    const double end = static_cast<double>(time) * tick;
    while (!draining_ && !demuxer_.has_reached(end)) {
      const Owned<AVPacket> packet = demuxer_.read().packet;
      if (!packet ||
          (is_known(packet->dts) && static_cast<double>(packet->dts) * tick > end + kMaxLagSeconds))
        break;
    }
  }

  [[nodiscard]] std::vector<SideData> frame_data() override {
    if (!options_.keep_tracks) return {};
    std::vector<SideData> list = frame_data_of(*picture_);
    if (metadata_.tracks.size() > demuxer_.tracks().size()) return list;
    if (!list.empty() && !std::exchange(missed_frame_data_, true))
      options_.on_notice(
          fmt::format("{}: dropping {} side data, which starts too late", name(), list[0].type));
    return {};
  }

 private:
  [[nodiscard]] const std::string& name() const { return demuxer_.input().name(); }

  void restart_decoder(std::int64_t keyframe_time) {
    if (!restart_time_) avcodec_flush_buffers(decoder_.get());
    restart_time_ = keyframe_time;
    packets_ = frames_ -= std::ssize(ahead_);
    ahead_.clear();
    timeline_ = {};
    next_time_.reset();
  }

  void choose_timing() {
    AVStream& stream = demuxer_.stream();
    format_.frame_rate = demuxer_.cadence().frame_rate(demuxer_.surveyed().context(), stream);
    const AVRational period = av_inv_q(to_av(format_.frame_rate));
    timed_ = is_positive(stream.time_base) && (time_of(peek(0)) || demuxer_.cadence().timed_frames > 0);
    format_.time_base = from_av(timed_ ? stream.time_base : period);
    period_ = std::clamp<std::int64_t>(av_rescale_q(1, period, to_av(format_.time_base)), 1, kMaxTime);
  }

  [[nodiscard]] std::int64_t usable_duration(const AVFrame& picture) const {
    const std::int64_t duration = duration_of(picture);
    const bool usable = timed_ && is_known(duration) && duration > 1 &&
                        static_cast<double>(duration) * format_.time_base.value() > kShortestFrameSeconds;
    return usable ? duration : period_;
  }

  [[nodiscard]] std::vector<SideData> frame_data_of(const AVFrame& picture) const {
    std::vector<SideData> list = side_data_of(picture, Scope::kFrame);
    if (options_.drop_metadata) strip_private(list);
    return list;
  }

  void describe(const AVFrame& first) {
    metadata_ = describe_file(demuxer_.surveyed().context(), demuxer_.stream());
    describe_picture(first, is_image(coded_.codec_id), metadata_);
    // The format has it.
    std::erase_if(metadata_.video.side_data,
                  [](const SideData& entry) { return entry.type == "display_matrix"; });
    advance_timecodes(metadata_,
                      options_.first_frame + first_tick_at(options_.times.start,
                                                           {format_.frame_rate.den, format_.frame_rate.num}),
                      format_.frame_rate);
    if (options_.frame_rate) metadata_.chapters.clear();
    metadata_.tracks = demuxer_.tracks();
    if (demuxer_.cadence().has_frame_data || !frame_data_of(first).empty())
      metadata_.tracks.push_back({.kind = TrackKind::kFrameData});
    if (options_.drop_metadata) strip_private(metadata_);
  }

  [[nodiscard]] Error no_frames() const {
    if (!damage()) return file_error(name(), "has no frames");
    const AVIOContext* io = demuxer_.input().context().pb;
    const bool piped = io != nullptr && io->seekable == 0;
    return file_error(name(), "has no readable frames: " + damage()->cause +
                                  (piped ? "; some formats can only be read from a file" : ""));
  }

  void report(std::int64_t frames_before, const std::string& cause) {
    if (restart_time_) return;
    note_damage(frames_before,
                fmt::format("damaged or cut short after {} frames ({})", frames_before, cause));
  }

  // The pictures that have not been given out. Null past the end.
  AVFrame* peek(std::size_t index) {
    while (ahead_.size() <= index) {
      Owned<AVFrame> picture = own(av_frame_alloc());
      if (!decode(*picture)) return nullptr;
      ++frames_;
      // Some codecs leave it to the container to say so.
      if (codec_is(coded_.codec_id, AV_CODEC_PROP_INTRA_ONLY) && coded_.field_order > AV_FIELD_PROGRESSIVE &&
          field_order_of(*picture) == FieldOrder::kProgressive) {
        const bool top_first = coded_.field_order == AV_FIELD_TT || coded_.field_order == AV_FIELD_TB;
        set_field_order(*picture, top_first ? FieldOrder::kTopFirst : FieldOrder::kBottomFirst);
      }
      ahead_.push_back(std::move(picture));
    }
    return ahead_[index].get();
  }

  // Passes over damaged pictures, so that one glitch does not cost the rest of a recording.
  bool decode(AVFrame& picture) {
    for (;;) {
      const int result = avcodec_receive_frame(decoder_.get(), &picture);
      if (result == AVERROR_EOF || (result == AVERROR(EAGAIN) && draining_)) return false;
      if (result == AVERROR(EAGAIN)) {
        send_packet();
      } else if (result < 0) {
        decoding_failed(result);
      } else if (picture.decode_error_flags != 0 || (picture.flags & AV_FRAME_FLAG_CORRUPT) != 0) {
        report(frames_, "a picture has errors");
      } else {
        if (time_of(&picture) > restart_time_) restart_time_.reset();
        return true;
      }
    }
  }

  // Only called once the decoder has given all it has, so it always takes the packet.
  void send_packet() {
    const auto [packet, lost] = held_.empty() ? demuxer_.read() : std::move(held_.front());
    if (!held_.empty()) held_.pop_front();
    draining_ = !packet;
    const bool corrupt = packet && (packet->flags & AV_PKT_FLAG_CORRUPT) != 0;
    if (corrupt || !lost.empty()) report(packets_, corrupt ? "a packet is incomplete" : lost);
    // In a broadcast the mark may be on the neighbour of the damaged frame. An empty packet would end the
    // decoding.
    if (packet && (packet->size == 0 || (corrupt && !is_broadcast(demuxer_.input().context())))) return;
    if (packet && (packet->flags & AV_PKT_FLAG_DISCARD) == 0) ++packets_;
    if (const int result = avcodec_send_packet(decoder_.get(), packet.get()); result < 0)
      decoding_failed(result);
  }

  void decoding_failed(int code) {
    if (code == AVERROR(ENOMEM)) throw std::bad_alloc();
    // A recording starts anywhere, and nothing before its first keyframe was ever a picture.
    if (frames_ > 0 || !is_broadcast(demuxer_.input().context())) report(frames_, error_text(code));
  }

  ReaderOptions options_;
  Demuxer demuxer_;
  const AVCodecParameters& coded_;
  Owned<AVCodecContext> decoder_;
  std::deque<Arrival> held_;  // read, but not yet decoded
  // After a jump: pictures up to this time may lack their references, which is no damage.
  Time restart_time_;
  std::deque<Owned<AVFrame>> ahead_;
  Owned<AVFrame> picture_;
  std::optional<Converter> converter_;
  VideoFormat format_;
  Metadata metadata_;
  Timeline timeline_;
  Time next_time_;
  Time last_time_;
  std::int64_t last_duration_ = 0;
  std::int64_t period_ = 1;
  bool timed_ = false;
  bool draining_ = false;
  bool missed_frame_data_ = false;
  std::int64_t packets_ = 0;
  std::int64_t frames_ = 0;
};

}  // namespace
}  // namespace libav

std::unique_ptr<FrameSource> open_libav_source(const std::string& path, std::unique_ptr<InputFile> file,
                                               const std::vector<std::string>& images,
                                               const ReaderOptions& options) {
  return std::make_unique<libav::Source>(path, std::move(file), images, options);
}

}  // namespace nvc
