// Decodes whatever libav can, and gives each frame a usable time.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/file_error.h"
#include "io/libav.h"
#include "io/libav/converter.h"
#include "io/libav/demuxer.h"
#include "io/libav/metadata.h"

namespace nvc {
namespace libav {
namespace {

// How far muxers let audio lag behind video.
constexpr int kMaxAudioLagPackets = 300;

std::int64_t duration_of(const AVFrame& picture) {
#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 30, 100)
  return picture.duration;
#else
  return picture.pkt_duration;
#endif
}

// Times rise from zero. Where the input's are missing or jump back, frames follow each other without a gap.
class Timeline {
 public:
  explicit Timeline(std::int64_t period = 1) : period_(period) {}

  std::int64_t place(std::int64_t time, std::int64_t duration) {
    const bool known = time > -kMaxTime && time < kMaxTime;
    const std::int64_t next = std::min(last_ + duration_, kMaxTime);
    if (known && (!shift_ || time + *shift_ <= last_)) shift_ = next - time;
    last_ = known ? time + *shift_ : next;
    duration_ = duration > 0 && duration < kMaxTime ? duration : period_;
    return last_;
  }
  // The last frame lasts until this time, if that follows it.
  void end_at(std::int64_t time) {
    if (shift_ && time > -kMaxTime && time < kMaxTime && time + *shift_ > last_)
      duration_ = time + *shift_ - last_;
  }
  [[nodiscard]] std::int64_t last_duration() const { return duration_; }
  [[nodiscard]] std::int64_t end() const { return last_ + duration_; }

 private:
  std::int64_t period_;
  std::optional<std::int64_t> shift_;
  std::int64_t last_ = 0;
  std::int64_t duration_ = 0;
};

class Source final : public FrameSource {
 public:
  Source(const std::string& path, std::unique_ptr<InputFile> file, const ReaderOptions& options)
      : demuxer_(path, std::move(file), options) {
    open_decoder();
    if (!decode_next()) throw no_frames();
    format_ =
        read_metadata(demuxer_.name(), demuxer_.context(), demuxer_.stream(), *picture_, options.on_notice);
    converter_.emplace(demuxer_.name(), *picture_, format_, options.on_notice);
    choose_timing();
  }

  [[nodiscard]] const VideoFormat& format() const override { return format_; }
  [[nodiscard]] std::int64_t last_duration() const override { return timeline_.last_duration(); }

  [[nodiscard]] std::optional<std::int64_t> expected_frames() const override {
    if (demuxer_.stream().nb_frames > 0) return demuxer_.stream().nb_frames;
    const double frames =
        static_cast<double>(demuxer_.context().duration) / AV_TIME_BASE * format_.frame_rate.value();
    return frames >= 1 && frames < 1e12 ? std::optional<std::int64_t>(std::llround(frames)) : std::nullopt;
  }

  bool read(Frame& frame) override {
    const auto time = skip();
    if (!time) return false;
    converter_->convert(*picture_, frame);
    frame.timestamp = *time;
    return true;
  }

  // Only decoding counts frames exactly: packets may be hidden, damaged, or half a frame each.
  std::optional<std::int64_t> skip() override {
    // The constructor has decoded the first.
    if (frames_ > 0 && !decode_next()) return std::nullopt;
    const std::int64_t number = frames_++;
    return timed_ ? timeline_.place(picture_->best_effort_timestamp, duration_of(*picture_))
                  : timeline_.place(number, 1);
  }

  void stop_early() override {
    if (timed_ && decode_next()) timeline_.end_at(picture_->best_effort_timestamp);
    const double end = static_cast<double>(start_ + timeline_.end()) * format_.time_base.value();
    std::string ignored;
    for (int count = 0; count < kMaxAudioLagPackets && !draining_ && !demuxer_.audio().has_reached(end);
         ++count)
      draining_ = !demuxer_.read(*packet_, ignored);
  }

  [[nodiscard]] std::vector<Track> audio_tracks() const override { return demuxer_.audio().tracks(); }
  [[nodiscard]] std::vector<TrackPacket> take_audio() override {
    return demuxer_.audio().take(start_, format_.time_base);
  }

 private:
  void open_decoder() {
    const AVStream& stream = demuxer_.stream();
    const AVCodec* codec = avcodec_find_decoder(stream.codecpar->codec_id);
    if (codec == nullptr) {
      throw file_error(demuxer_.name(), fmt::format("libav has no decoder for its video ({})",
                                                    avcodec_get_name(stream.codecpar->codec_id)));
    }
    decoder_ = own(avcodec_alloc_context3(codec));
    check(avcodec_parameters_to_context(decoder_.get(), stream.codecpar), demuxer_.name(), "decode");
    decoder_->pkt_timebase = stream.time_base;
    decoder_->max_pixels = kMaxPixels;
    decoder_->thread_count = 0;
    check(avcodec_open2(decoder_.get(), codec, nullptr), demuxer_.name(), "decode");
  }

  void choose_timing() {
    AVStream& stream = demuxer_.stream();
    const AVRational rate = av_guess_frame_rate(&demuxer_.context(), &stream, picture_.get());
    if (is_positive(rate)) format_.frame_rate = from_av(rate);
    const AVRational period = av_inv_q(to_av(format_.frame_rate));
    timed_ = picture_->best_effort_timestamp != AV_NOPTS_VALUE && is_positive(stream.time_base);
    format_.time_base = from_av(timed_ ? stream.time_base : period);
    if (timed_) start_ = std::clamp(picture_->best_effort_timestamp, -kMaxTime, kMaxTime);
    timeline_ = Timeline(std::max<std::int64_t>(1, av_rescale_q(1, period, to_av(format_.time_base))));
  }

  [[nodiscard]] Error no_frames() const {
    if (!damage()) return file_error(demuxer_.name(), "has no frames");
    const bool piped = demuxer_.context().pb != nullptr && demuxer_.context().pb->seekable == 0;
    return file_error(demuxer_.name(), "has no readable frames: " + damage()->cause +
                                           (piped ? "; some formats can only be read from a file" : ""));
  }

  void report(std::int64_t frames_before, const std::string& cause) {
    note_damage(frames_before,
                fmt::format("damaged or cut short after {} frames ({})", frames_before, cause));
  }

  // Passes over damaged pictures, so that one glitch does not cost the rest of a recording.
  bool decode_next() {
    for (;;) {
      const int result = avcodec_receive_frame(decoder_.get(), picture_.get());
      if (result == AVERROR_EOF || (result == AVERROR(EAGAIN) && draining_)) return false;
      if (result == AVERROR(EAGAIN)) {
        send_packet();
      } else if (result < 0) {
        decoding_failed(result);
      } else if (picture_->decode_error_flags != 0 || (picture_->flags & AV_FRAME_FLAG_CORRUPT) != 0) {
        report(frames_, "a picture has errors");
      } else {
        return true;
      }
    }
  }

  // Only called once the decoder has given all it has, so it always takes the packet.
  void send_packet() {
    std::string lost;
    draining_ = !demuxer_.read(*packet_, lost);
    const bool corrupt = !draining_ && (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0;
    if (corrupt || !lost.empty()) report(packets_, corrupt ? "a packet is incomplete" : lost);
    // An empty packet would end the decoding.
    if (corrupt || (!draining_ && packet_->size == 0)) return;
    if (!draining_ && (packet_->flags & AV_PKT_FLAG_DISCARD) == 0) ++packets_;
    if (const int result = avcodec_send_packet(decoder_.get(), draining_ ? nullptr : packet_.get());
        result < 0)
      decoding_failed(result);
  }

  void decoding_failed(int code) {
    if (code == AVERROR(ENOMEM)) throw std::bad_alloc();
    report(frames_, error_text(code));
  }

  Demuxer demuxer_;
  Owned<AVCodecContext> decoder_;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  Owned<AVFrame> picture_ = own(av_frame_alloc());
  std::optional<Converter> converter_;
  VideoFormat format_;
  Timeline timeline_;
  std::int64_t start_ = 0;  // the input's time of the first frame
  bool timed_ = false;
  bool draining_ = false;
  std::int64_t packets_ = 0;
  std::int64_t frames_ = 0;
};

}  // namespace
}  // namespace libav

std::unique_ptr<FrameSource> open_libav_source(const std::string& path, std::unique_ptr<InputFile> file,
                                               const ReaderOptions& options) {
  return std::make_unique<libav::Source>(path, std::move(file), options);
}

bool names_image_sequence(const std::string& path) { return av_filename_number_test(path.c_str()) != 0; }

}  // namespace nvc
