#include "io/libav/picture_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "io/file_error.h"
#include "io/libav/video_format.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

constexpr bool kMatroskaRotates = LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 16, 100);
constexpr int kMaxEncoderThreads = 16;

// Players look for HDR10 in the bitstream as well as in the container.
std::string x265_parameters(const VideoFormat& format, int threads) {
  std::string parameters = "log-level=none:bframes=0";
  if (threads > 0) parameters += fmt::format(":pools={}", threads);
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

VideoFormat upright(VideoFormat format) {
  if (format.orientation.quarter_turns % 2 == 1) {
    std::swap(format.layout.width, format.layout.height);
    if (format.sample_aspect.num != 0) std::swap(format.sample_aspect.num, format.sample_aspect.den);
  }
  if (format.chroma_siting != ChromaSiting::kCenter) format.chroma_siting = ChromaSiting::kUnspecified;
  if (format.orientation.quarter_turns != 0) format.field_order = FieldOrder::kUnspecified;
  format.orientation = {};
  return format;
}

void copy_plane(const Frame& from, int plane, Orientation turn, AVFrame& to) {
  const auto sample = static_cast<std::ptrdiff_t>(from.layout.sample_bytes());
  int width = from.layout.plane_width(plane);
  int height = from.layout.plane_height(plane);
  // Where the target's top left sample is in the source, and the steps to its right and down, in bytes.
  const std::uint8_t* corner = from.plane(plane) + (turn.mirrored ? (width - 1) * sample : 0);
  std::ptrdiff_t right = turn.mirrored ? -sample : sample;
  std::ptrdiff_t down = width * sample;
  for (int quarter = 0; quarter < turn.quarter_turns; ++quarter) {
    corner += (height - 1) * down;
    down = std::exchange(right, -down);
    std::swap(width, height);
  }
  const std::ptrdiff_t run = right == sample ? width : 1;
  for (std::ptrdiff_t y = 0; y < height; ++y) {
    for (std::ptrdiff_t x = 0; x < width; x += run)
      std::memcpy(to.data[plane] + y * to.linesize[plane] + x * sample, corner + y * down + x * right,
                  run * sample);
  }
}

}  // namespace

struct PictureEncoder::Recipe {
  const char* encoder;
  const char* settings;
  const char* description;
  bool ten_bit_only = false;
  bool codes_fields = false;
};

PictureEncoder::PictureEncoder(std::string name, bool mp4, const VideoFormat& format,
                               const WriterOptions& options, TrackSink sink)
    : name_(std::move(name)), mp4_(mp4), format_(format), sink_(std::move(sink)) {
  if (!mp4 && !kMatroskaRotates && format.orientation != Orientation{}) {
    turn_ = format.orientation;
    format_ = upright(format);
    options.on_notice(name_ + ": turning the pictures, since this libav cannot put a rotation in MKV");
  }
  const Recipe& recipe = choose(options.threads);
  options.on_notice(
      fmt::format("{}: encoding again as {}; Y4M holds the exact pictures", name_, recipe.description));
  if (is_interlaced(format_) && mp4 && !recipe.codes_fields)
    options.on_notice(name_ +
                      ": interlaced frames are written as progressive; MKV and Y4M keep the field order");
}

const PictureEncoder::Recipe& PictureEncoder::choose(int threads) {
  // The first that takes the picture and suits the container is used. Only the last two take odd sizes.
  static constexpr Recipe kRecipes[] = {
      {.encoder = "libx264",
       .settings = "preset=fast crf=14 flags=+ildct+ilme",
       .description = "interlaced H.264 (libx264, CRF 14)",
       .codes_fields = true},
      {"libx265", "preset=fast crf=14", "HEVC (libx265, CRF 14)", true},
      {"libx264", "preset=fast crf=14", "H.264 (libx264, CRF 14)"},
      {"ffv1", "", "FFV1 (lossless)"},
      {"libvpx-vp9", "cpu-used=4 row-mt=1 crf=12 b=0", "VP9 (libvpx, CRF 12)"},
  };
  for (const Recipe& recipe : kRecipes) {
    if ((!recipe.ten_bit_only || format_.layout.bit_depth == 10) &&
        (!recipe.codes_fields || is_interlaced(format_)) && open(recipe, threads))
      return recipe;
  }
  throw file_error(
      name_, fmt::format("libav has no encoder for {}x{} {}-bit video in this container; try .mkv or .y4m",
                         format_.layout.width, format_.layout.height, format_.layout.bit_depth));
}

bool PictureEncoder::open(const Recipe& recipe, int threads) {
  const AVCodec* codec = avcodec_find_encoder_by_name(recipe.encoder);
  // Few players read FFV1 in MP4.
  if (codec == nullptr || (mp4_ && codec->id == AV_CODEC_ID_FFV1)) return false;
  encoder_ = own(avcodec_alloc_context3(codec));
  encoder_->width = format_.layout.width;
  encoder_->height = format_.layout.height;
  encoder_->pix_fmt = pixel_format_of(format_.layout);
  encoder_->time_base = to_av(format_.time_base);
  encoder_->framerate = to_av(format_.frame_rate);
  // To x265 this means frames at once, which it works out from its pool.
  encoder_->thread_count = codec->id == AV_CODEC_ID_HEVC ? 0 : std::min(threads, kMaxEncoderThreads);
  // With reordering, muxers misjudge the end of a video whose frame times are uneven.
  encoder_->max_b_frames = 0;
  encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  if (is_interlaced(format_))
    encoder_->field_order = format_.field_order == FieldOrder::kTopFirst ? AV_FIELD_TT : AV_FIELD_BB;
  tag_encoder(format_, *encoder_);
  Dictionary settings(recipe.settings);
  if (codec->id == AV_CODEC_ID_HEVC)
    av_dict_set(settings.get(), "x265-params", x265_parameters(format_, threads).c_str(), 0);
  return avcodec_open2(encoder_.get(), codec, settings.get()) >= 0;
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
  held_ = make_picture(encoder_->width, encoder_->height, encoder_->pix_fmt);
  held_->pts = time;
  held_->sample_aspect_ratio = encoder_->sample_aspect_ratio;
  set_field_order(*held_, format_.field_order);
  for (int plane = 0; plane < 3; ++plane) copy_plane(frame, plane, turn_, *held_);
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
                      .bytes = {packet->data, packet->data + packet->size}};
    if ((packet->flags & AV_PKT_FLAG_KEY) == 0) coded.side_data.push_back({kDeltaFrame});
    if (!durations_.empty()) {
      coded.duration = durations_.front();
      durations_.pop_front();
    }
    sink_(std::move(coded));
  }
}

}  // namespace nvc::libav
