#include "io/libav/picture_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "io/file_error.h"
#include "io/libav/pixels.h"
#include "io/libav/side_data.h"
#include "io/libav/video_format.h"
#include "io/pixel_format.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

constexpr bool kMatroskaRotates = LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 16, 100);
constexpr int kMaxEncoderThreads = 16;

// Players look for HDR10 in the bitstream as well as in the container.
std::string x265_parameters(const VideoFormat& format, const WriterOptions& options) {
  std::string parameters =
      options.lossless ? "log-level=none:bframes=0:lossless=1" : "log-level=none:bframes=0";
  if (options.threads > 0) parameters += fmt::format(":pools={}", options.threads);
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

bool is_interlaced(const VideoFormat& format) {
  return format.field_order == FieldOrder::kTopFirst || format.field_order == FieldOrder::kBottomFirst;
}

// Best first. Few players of MP4 know more than 4:2:0.
std::vector<FrameLayout> layouts_to_try(FrameLayout layout, bool mp4, const WriterOptions& options) {
  if (!options.pixel_format.empty()) return {named_layout(options.pixel_format, layout)};
  if (options.lossless) return {layout};
  if (mp4) return {basic_layout(layout)};
  std::vector layouts{layout};
  layout.alpha = false;
  layout.bit_depth = std::min(layout.bit_depth, 10);
  if (layout.chroma == ChromaFormat::kRgb) layout.chroma = ChromaFormat::k444;
  layouts.insert(layouts.end(), {layout, basic_layout(layout)});
  return layouts;
}

}  // namespace

struct PictureEncoder::Recipe {
  // When it is taken without being named.
  enum class Use { kAlways, kInterlaced, kDeep, kLossless, kNever };

  std::string_view codec;
  const char* encoder;
  const char* title;
  Use use;
  const char* settings = "";
  int crf = 0;  // the default; 0 if the codec is always lossless
  int max_crf = 0;
  const char* lossless_settings = "";

  [[nodiscard]] bool suits(const VideoFormat& format, bool mp4, const WriterOptions& options) const {
    // Few players read FFV1 in MP4. libvpx puts alpha beside its packets.
    if (crf == 0 ? mp4 || options.crf : format.layout.alpha || options.crf > max_crf) return false;
    if (use == Use::kInterlaced && !is_interlaced(format)) return false;
    if (!options.codec.empty()) return options.codec == codec;
    if (use == Use::kDeep) return format.layout.bit_depth > 8;
    return use == Use::kLossless ? options.lossless : use != Use::kNever;
  }
};

PictureEncoder::PictureEncoder(std::string name, bool mp4, const VideoFormat& format,
                               const WriterOptions& options, TrackSink sink)
    : name_(std::move(name)),
      mp4_(mp4),
      turn_(mp4 || kMatroskaRotates ? Orientation{} : format.orientation),
      sink_(std::move(sink)) {
  announce(choose(format, options), format.layout, options);
}

const PictureEncoder::Recipe& PictureEncoder::choose(const VideoFormat& format,
                                                     const WriterOptions& options) {
  using Use = Recipe::Use;
  // The first that takes the picture and suits the container is used. x264 and x265 refuse odd sizes of
  // 4:2:0.
  static constexpr Recipe kRecipes[] = {
      {"ffv1", "ffv1", "FFV1", Use::kLossless},
      {"h264", "libx264", "interlaced H.264", Use::kInterlaced, "preset=fast flags=+ildct+ilme", 14, 51,
       "qp=0"},
      {"hevc", "libx265", "HEVC", Use::kDeep, "preset=fast", 14, 51},
      {"h264", "libx264", "H.264", Use::kAlways, "preset=fast", 14, 51, "qp=0"},
      {"ffv1", "ffv1", "FFV1", Use::kAlways},
      {"h264", "libx264rgb", "H.264", Use::kAlways, "preset=fast", 14, 51, "qp=0"},
      {"vp9", "libvpx-vp9", "VP9", Use::kAlways, "cpu-used=4 row-mt=1 b=0", 12, 63, "lossless=1"},
      {"av1", "libaom-av1", "AV1", Use::kNever, "cpu-used=6 row-mt=1 b=0", 12, 63,
       "crf=0 aom-params=lossless=1"},
      {"raw", "rawvideo", "raw video", Use::kNever},
  };
  const std::vector<FrameLayout> layouts = layouts_to_try(format.layout, mp4_, options);
  for (FrameLayout layout : layouts) {
    if (turn_.quarter_turns % 2 == 1 && layout.chroma == ChromaFormat::k422) {
      if (options.lossless) throw file_error(name_, "this libav cannot put a rotation in MKV; try .mp4");
      layout.chroma = ChromaFormat::k444;
    }
    const VideoFormat converted = converted_format(format, layout);
    format_ = turn_ == Orientation{} ? converted : upright(converted);
    for (const Recipe& recipe : kRecipes) {
      const auto opens = [&](AVPixelFormat pixel_format) { return open(recipe, pixel_format, options); };
      if (!recipe.suits(format_, mp4_, options) || std::ranges::none_of(formats_of(layout), opens)) continue;
      convert_ = make_frame_converter(name_, format, converted);
      return recipe;
    }
  }
  throw file_error(
      name_,
      fmt::format("libav has no {}{}encoder for {} in this container{}; try .mkv without options, or .yuv",
                  options.lossless ? "lossless " : "", options.codec.empty() ? "" : options.codec + " ",
                  layout_text(layouts[0]), options.crf ? fmt::format(" at CRF {}", *options.crf) : ""));
}

bool PictureEncoder::open(const Recipe& recipe, AVPixelFormat pixel_format, const WriterOptions& options) {
  const AVCodec* codec = avcodec_find_encoder_by_name(recipe.encoder);
  if (codec == nullptr) return false;
  encoder_ = own(avcodec_alloc_context3(codec));
  encoder_->width = format_.layout.width;
  encoder_->height = format_.layout.height;
  encoder_->pix_fmt = pixel_format;
  encoder_->time_base = to_av(format_.time_base);
  encoder_->framerate = to_av(format_.frame_rate);
  // To x265 this means frames at once, which it works out from its pool.
  encoder_->thread_count = codec->id == AV_CODEC_ID_HEVC ? 0 : std::min(options.threads, kMaxEncoderThreads);
  // Each further thread could keep a picture from a player.
  if (codec->id == AV_CODEC_ID_RAWVIDEO) encoder_->thread_count = 1;
  // With reordering, muxers misjudge the end of a video whose frame times are uneven.
  encoder_->max_b_frames = 0;
  encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  if (is_interlaced(format_))
    encoder_->field_order = format_.field_order == FieldOrder::kTopFirst ? AV_FIELD_TT : AV_FIELD_BB;
  tag_encoder(format_, *encoder_);
  const std::string quality =
      options.lossless ? recipe.lossless_settings : fmt::format("crf={}", options.crf.value_or(recipe.crf));
  Dictionary settings(fmt::format("{} {}", recipe.settings, quality));
  if (codec->id == AV_CODEC_ID_HEVC)
    av_dict_set(settings.get(), "x265-params", x265_parameters(format_, options).c_str(), 0);
  if (avcodec_open2(encoder_.get(), codec, settings.get()) < 0) return false;
  // Only a tag tells a reader what raw pictures are.
  return codec->id != AV_CODEC_ID_RAWVIDEO || encoder_->codec_tag != 0;
}

void PictureEncoder::announce(const Recipe& recipe, const FrameLayout& source,
                              const WriterOptions& options) const {
  const auto say = [&](const std::string& text) { options.on_notice(name_ + ": " + text); };
  if (turn_ != Orientation{}) say("turning the pictures, since this libav cannot put a rotation in MKV");
  if (const std::string written = pixel_format_name(format_.layout);
      written != pixel_format_name(source) && options.pixel_format.empty()) {
    say(fmt::format("converting {} to {}{}; --pix-fmt chooses", pixel_format_name(source), written,
                    source.alpha && !format_.layout.alpha ? ", dropping alpha" : ""));
  }
  if (options.lossless || recipe.crf == 0) {
    say(fmt::format("writing {}, without loss", recipe.title));
  } else {
    say(fmt::format("encoding again as {} ({}, CRF {}); --lossless keeps the exact pictures", recipe.title,
                    recipe.encoder, options.crf.value_or(recipe.crf)));
  }
  if (is_interlaced(format_) && mp4_ && recipe.use != Recipe::Use::kInterlaced)
    say("interlaced frames are written as progressive; MKV and Y4M keep the field order");
}

void PictureEncoder::describe(AVStream& stream) const {
  check(avcodec_parameters_from_context(stream.codecpar, encoder_.get()), name_, "write");
  // Apple's players insist on this tag.
  if (mp4_ && codec() == AV_CODEC_ID_HEVC) stream.codecpar->codec_tag = MKTAG('h', 'v', 'c', '1');
  stream.time_base = encoder_->time_base;
  stream.avg_frame_rate = encoder_->framerate;
  tag_stream(format_, stream);
}

void PictureEncoder::write(const Frame& frame) {
  if (!held_) first_time_ = frame.timestamp;
  const std::int64_t time = av_sat_sub64(frame.timestamp, first_time_);
  if (held_ && time <= held_->pts) throw file_error(name_, "the frames' timestamps do not rise");
  if (held_) encode_held(time - held_->pts);
  held_ = export_picture(turned(convert_(frame), turn_), format_, encoder_->pix_fmt);
  held_->pts = time;
}

void PictureEncoder::finish(std::int64_t last_duration) {
  const std::int64_t period = av_rescale_q(1, av_inv_q(encoder_->framerate), encoder_->time_base);
  if (held_) encode_held(last_duration > 0 ? last_duration : period);
  encode(nullptr);
}

void PictureEncoder::encode_held(std::int64_t duration) {
  durations_.push_back(duration);
  encode(held_.get());
}

void PictureEncoder::encode(const AVFrame* picture) {
  check(avcodec_send_frame(encoder_.get(), picture), name_, "write");
  for (const Owned<AVPacket> packet = own(av_packet_alloc());;) {
    const int result = avcodec_receive_packet(encoder_.get(), packet.get());
    if (result == AVERROR(EAGAIN) || result == AVERROR_EOF) return;
    check(result, name_, "write");
    TrackPacket coded{.timestamp = av_sat_add64(packet->pts, first_time_),
                      .bytes = {packet->data, packet->data + packet->size},
                      .side_data = side_data_of(*packet)};
    if ((packet->flags & AV_PKT_FLAG_KEY) == 0) coded.side_data.push_back({kDeltaFrame});
    if (!durations_.empty()) {
      coded.duration = durations_.front();
      durations_.pop_front();
    }
    sink_(std::move(coded));
  }
}

}  // namespace nvc::libav
