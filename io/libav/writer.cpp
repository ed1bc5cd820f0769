// MP4 and Matroska, which means a second encode with a conventional codec.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "io/file_error.h"
#include "io/libav.h"
#include "io/libav/audio.h"
#include "io/libav/metadata.h"
#include "io/output_file.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace nvc {
namespace libav {
namespace {

struct Recipe {
  const char* encoder;
  const char* settings;
  const char* description;
  bool ten_bit_only = false;
};

// The first that takes the picture and suits the container is used. Only the last two take odd sizes.
constexpr Recipe kRecipes[] = {
    {"libx265", "preset=fast crf=14", "HEVC (libx265, CRF 14)", true},
    {"libx264", "preset=fast crf=14", "H.264 (libx264, CRF 14)"},
    {"ffv1", "", "FFV1 (lossless)"},
    {"libvpx-vp9", "cpu-used=4 row-mt=1 crf=12 b=0", "VP9 (libvpx, CRF 12)"},
};

// Players look for HDR10 in the bitstream as well as in the container.
std::string x265_parameters(const VideoFormat& format) {
  std::string parameters = "log-level=none:bframes=0";
  if (const auto& display = format.mastering_display) {
    const auto& xy = display->chromaticities;
    parameters +=
        fmt::format(":master-display=G({},{})B({},{})R({},{})WP({},{})L({},{})", xy[2], xy[3], xy[4], xy[5],
                    xy[0], xy[1], xy[6], xy[7], display->max_luminance, display->min_luminance);
  }
  if (const auto& light = format.content_light)
    parameters += fmt::format(":max-cll={},{}", light->max_cll, light->max_fall);
  return parameters;
}

class Writer final : public VideoWriter {
 public:
  Writer(const std::string& path, const char* muxer, const VideoFormat& format, const WriterOptions& options)
      : file_(path, {.overwrite = options.overwrite}),
        format_(format),
        mp4_(std::string_view(muxer) == "mp4") {
    ErrorWatch::take_over_log();
    AVFormatContext* context = nullptr;
    checked(avformat_alloc_output_context2(&context, nullptr, muxer, nullptr));
    context_.reset(context);
    attach_file();
    options.on_notice(fmt::format("{}: encoding again as {}; Y4M holds the exact pictures", path,
                                  choose_encoder().description));
    announce_losses(options.on_notice);
    add_stream();
    audio_.emplace(file_.name(), *context_, options.audio.empty() ? options.metadata.tracks : options.audio,
                   options.on_notice);
    // Some audio is described only once its first packet is seen.
    Dictionary settings(file_.seekable() ? "" : "movflags=frag_keyframe+empty_moov+delay_moov");
    checked(avformat_write_header(context_.get(), settings.get()));
  }

  [[nodiscard]] OutputFile& file() override { return file_; }

  // A frame's duration is known only when the next one comes.
  void write(const Frame& frame) override {
    if (!zero_) start(frame.timestamp);
    if (held_ && frame.timestamp <= held_time_)
      throw file_error(file_.name(), "the frames' timestamps do not rise");
    if (held_) encode_held(av_sat_sub64(frame.timestamp, held_time_));
    held_ = make_picture(format_.layout);
    held_time_ = frame.timestamp;
    for (int plane = 0; plane < 3; ++plane) {
      const int row_bytes = static_cast<int>(frame.layout.row_bytes(plane));
      av_image_copy_plane(held_->data[plane], held_->linesize[plane], frame.plane(plane), row_bytes,
                          row_bytes, frame.layout.plane_height(plane));
    }
  }

  void write_audio(const TrackPacket& packet) override {
    if (!zero_) return early_audio_.push_back(packet);
    const int result = audio_->write(packet, *zero_, format_.time_base);
    guard_.rethrow();
    check(result, file_.name(), "write the audio (--no-audio leaves it out)");
  }

  void finish(std::int64_t last_duration) override {
    const std::int64_t period = av_rescale_q(1, av_inv_q(encoder_->framerate), encoder_->time_base);
    if (held_) encode_held(last_duration > 0 ? last_duration : period);
    encode(nullptr);
    checked(audio_->finish());
    checked(av_write_trailer(context_.get()));
    file_.commit();
  }

 private:
  void checked(int code) const {
    guard_.rethrow();
    check(code, file_.name(), "write");
  }

  // MP4 hides what comes before zero.
  void start(std::int64_t first_frame) {
    zero_ = first_frame;
    std::set<std::size_t> begun;
    for (const TrackPacket& packet : early_audio_) {
      if (begun.insert(packet.track).second)
        zero_ = std::min(*zero_, audio_->audible_time(packet, format_.time_base).value_or(*zero_));
    }
    for (const TrackPacket& packet : std::exchange(early_audio_, {})) write_audio(packet);
  }

  void attach_file() {
    const auto write = [](void* opaque, WriteBuffer bytes, int count) {
      auto& self = *static_cast<Writer*>(opaque);
      return self.guard_.run([&] {
        self.file_.write(std::span(bytes, count));
        return count;
      });
    };
    const auto seek = [](void* opaque, std::int64_t offset, int whence) {
      auto& self = *static_cast<Writer*>(opaque);
      return self.guard_.run([&]() -> std::int64_t {
        if (whence != SEEK_SET) return AVERROR(ENOSYS);
        self.file_.seek(offset);
        return offset;
      });
    };
    io_ = make_io(this, {.write = write, .seek = file_.seekable() ? +seek : nullptr});
    context_->pb = io_.get();
  }

  const Recipe& choose_encoder() {
    for (const Recipe& recipe : kRecipes) {
      if ((!recipe.ten_bit_only || format_.layout.bit_depth == 10) && open_encoder(recipe)) return recipe;
    }
    throw file_error(
        file_.name(),
        fmt::format("libav has no encoder for {}x{} {}-bit video in this container; try .mkv or .y4m",
                    format_.layout.width, format_.layout.height, format_.layout.bit_depth));
  }

  bool open_encoder(const Recipe& recipe) {
    const AVCodec* codec = avcodec_find_encoder_by_name(recipe.encoder);
    // Few players read FFV1 in MP4.
    if (codec == nullptr || (mp4_ && codec->id == AV_CODEC_ID_FFV1)) return false;
    encoder_ = own(avcodec_alloc_context3(codec));
    encoder_->width = format_.layout.width;
    encoder_->height = format_.layout.height;
    encoder_->pix_fmt = pixel_format_of(format_.layout);
    encoder_->time_base = to_av(format_.time_base);
    encoder_->framerate = to_av(format_.frame_rate);
    encoder_->thread_count = 0;
    // With reordering, muxers misjudge the end of a video whose frame times are uneven.
    encoder_->max_b_frames = 0;
    if ((context_->oformat->flags & AVFMT_GLOBALHEADER) != 0) encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    tag_encoder(format_, *encoder_);
    Dictionary settings(recipe.settings);
    if (codec->id == AV_CODEC_ID_HEVC)
      av_dict_set(settings.get(), "x265-params", x265_parameters(format_).c_str(), 0);
    return avcodec_open2(encoder_.get(), codec, settings.get()) >= 0;
  }

  void announce_losses(const NoticeSink& on_notice) const {
    constexpr bool kMatroskaRotates = LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 16, 100);
    if (!mp4_ && !kMatroskaRotates && format_.orientation != Orientation{})
      on_notice(file_.name() + ": this libav cannot put the video's rotation in MKV; MP4 keeps it");
    if (format_.field_order == FieldOrder::kTopFirst || format_.field_order == FieldOrder::kBottomFirst)
      on_notice(file_.name() + ": interlaced frames are written as progressive; Y4M keeps the field order");
  }

  void add_stream() {
    stream_ = avformat_new_stream(context_.get(), nullptr);
    if (stream_ == nullptr) throw std::bad_alloc();
    checked(avcodec_parameters_from_context(stream_->codecpar, encoder_.get()));
    // Apple's players insist on this tag.
    if (mp4_ && encoder_->codec_id == AV_CODEC_ID_HEVC)
      stream_->codecpar->codec_tag = MKTAG('h', 'v', 'c', '1');
    stream_->time_base = encoder_->time_base;
    stream_->avg_frame_rate = encoder_->framerate;
    tag_stream(format_, *stream_);
  }

  void encode_held(std::int64_t duration) {
    held_->pts = av_sat_sub64(held_time_, zero_.value_or(0));
    held_->sample_aspect_ratio = encoder_->sample_aspect_ratio;
    durations_.push_back(duration);
    encode(held_.get());
  }

  void encode(const AVFrame* picture) {
    checked(avcodec_send_frame(encoder_.get(), picture));
    for (;;) {
      const int result = avcodec_receive_packet(encoder_.get(), packet_.get());
      if (result == AVERROR(EAGAIN) || result == AVERROR_EOF) return;
      checked(result);
      if (!durations_.empty()) {
        packet_->duration = durations_.front();
        durations_.pop_front();
      }
      av_packet_rescale_ts(packet_.get(), encoder_->time_base, stream_->time_base);
      checked(av_interleaved_write_frame(context_.get(), packet_.get()));
    }
  }

  OutputFile file_;
  VideoFormat format_;
  bool mp4_;
  CallbackGuard guard_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> context_;
  Owned<AVCodecContext> encoder_;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  AVStream* stream_ = nullptr;
  std::optional<AudioMuxer> audio_;
  std::vector<TrackPacket> early_audio_;
  std::optional<std::int64_t> zero_;  // the time at which the output starts
  Owned<AVFrame> held_;
  std::int64_t held_time_ = 0;
  std::deque<std::int64_t> durations_;  // of the frames inside the encoder
};

}  // namespace
}  // namespace libav

std::unique_ptr<VideoWriter> open_libav_writer(const std::string& path, const char* muxer,
                                               const VideoFormat& format, const WriterOptions& options) {
  return std::make_unique<libav::Writer>(path, muxer, format, options);
}

}  // namespace nvc
