#include "io/libav/track_output.h"

#include <fmt/core.h>

#include "io/libav/sound_output.h"
#include "io/libav/tags.h"
#include "io/libav/tracks.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

// Starts at a keyframe, and leaves out the pictures that follow it but are shown before it.
class VideoCopy final : public TrackOutput {
 public:
  using TrackOutput::TrackOutput;

  void push(TrackPacket packet, const TrackSink& sink) override {
    const std::int64_t shown = shown_time(packet);
    if (!start_ && find_side_data(packet.side_data, kDeltaFrame) == nullptr) start_ = shown;
    if (start_ && shown >= *start_) sink(std::move(packet));
  }

 private:
  std::optional<std::int64_t> start_;
};

// avformat_query_codec() misses what a muxer takes through a general tag, or refuses for its parameters.
bool takes(const AVOutputFormat& muxer, const Track& track, const std::unique_ptr<TrackOutput>& output) {
  if (!output) return false;
  const auto discard = [](void* /*opaque*/, WriteBuffer /*bytes*/, int count) { return count; };
  const auto seek = [](void* /*opaque*/, std::int64_t offset, int /*whence*/) { return offset; };
  const Owned<AVIOContext> io = make_io(nullptr, {.write = discard, .seek = seek});
  AVFormatContext* allocated = nullptr;
  avformat_alloc_output_context2(&allocated, &muxer, nullptr, nullptr);
  const Owned<AVFormatContext> trial = own(allocated);
  trial->pb = io.get();
  trial->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  add_stream(*trial, track, *output);
  return avformat_write_header(trial.get(), nullptr) >= 0;
}

// MP4 has a box for cover art, and Matroska keeps it as an attachment.
std::unique_ptr<TrackOutput> copy_cover(const AVOutputFormat& muxer, const Track& track) {
  Owned<AVCodecParameters> coded = parameters_of(track);
  const AVCodecID codec = coded->codec_id;
  if (!is_mp4(muxer)) {
    coded->codec_type = AVMEDIA_TYPE_ATTACHMENT;
  } else if (codec == AV_CODEC_ID_PNG || codec == AV_CODEC_ID_MJPEG || codec == AV_CODEC_ID_BMP) {
    set_extradata(*coded, {});
  } else {
    return nullptr;
  }
  return std::make_unique<TrackOutput>(std::move(coded), track.time_base);
}

std::unique_ptr<TrackOutput> copy(const AVOutputFormat& muxer, const Track& track) {
  Owned<AVCodecParameters> coded = parameters_of(track);
  if (track.kind == TrackKind::kAttachment || track.properties.has_role("attached_pic")) {
    if (track.setup.empty()) return nullptr;
    if (track.kind == TrackKind::kVideo) return copy_cover(muxer, track);
  } else if (coded->codec_id == AV_CODEC_ID_NONE) {
    return nullptr;
  }
  if (track.kind == TrackKind::kAudio) return open_sound_copy(track, is_mp4(muxer));
  if (track.kind == TrackKind::kVideo) return std::make_unique<VideoCopy>(std::move(coded), track.time_base);
  // MP4's muxer would label any data as GoPro's.
  if (track.kind == TrackKind::kData && track.codec_tag != MKTAG('g', 'p', 'm', 'd')) return nullptr;
  return std::make_unique<TrackOutput>(std::move(coded), track.time_base);
}

// The first that works is taken.
std::vector<const char*> encoders_for(const AVOutputFormat& muxer, const Track& track) {
  if (track.kind == TrackKind::kSubtitle) return {is_mp4(muxer) ? "mov_text" : "subrip"};
  if (track.kind != TrackKind::kAudio) return {};
  if (!is_too_deep_for_flac(track)) return {"flac", "pcm_s24le"};
  if (track.codec.starts_with("pcm_f64")) return {"pcm_f64le", "flac"};
  return {track.codec.starts_with("pcm_f") ? "pcm_f32le" : "pcm_s32le", "flac"};
}

std::string describe(const Track& track) {
  constexpr const char* kNouns[] = {"audio", "subtitles", "data", "attachment", "video"};
  const char* noun =
      track.properties.has_role("attached_pic") ? "cover art" : kNouns[static_cast<int>(track.kind)];
  return track.codec.empty() ? noun : fmt::format("{} {}", track.codec, noun);
}

}  // namespace

AVStream& add_stream(AVFormatContext& context, const Track& track, const TrackOutput& output) {
  AVStream* stream = avformat_new_stream(&context, nullptr);
  if (stream == nullptr || avcodec_parameters_copy(stream->codecpar, &output.parameters()) < 0)
    throw std::bad_alloc();
  stream->time_base = to_av(output.time_base());
  set_properties(*stream, track.properties);
  if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) stream->disposition &= ~AV_DISPOSITION_ATTACHED_PIC;
  // Players must start with the coded video.
  if (track.kind == TrackKind::kVideo) stream->disposition &= ~AV_DISPOSITION_DEFAULT;
  if (stream->codecpar->codec_type == AVMEDIA_TYPE_ATTACHMENT) {
    const std::string name = track.codec == "mjpeg" ? "cover.jpg" : "cover." + track.codec;
    av_dict_set(&stream->metadata, "filename", name.c_str(), AV_DICT_DONT_OVERWRITE);
  }
  return *stream;
}

std::unique_ptr<TrackOutput> open_track_output(const std::string& name, const AVOutputFormat& muxer,
                                               const Track& track, const NoticeSink& on_notice) {
  std::unique_ptr<TrackOutput> as_it_is = copy(muxer, track);
  const bool fits = takes(muxer, track, as_it_is);
  // Later versions of libav put PCM into MP4, but FFmpeg 5.1 plays 24 bits of that as noise.
  const bool avoided = is_mp4(muxer) && track.codec.starts_with("pcm_") && !is_too_deep_for_flac(track);
  if (fits && !avoided) return as_it_is;
  for (const std::string_view encoder : encoders_for(muxer, track)) {
    auto converted = track.kind == TrackKind::kAudio
                         ? open_sound_converter(name, track, track, encoder.data())
                         : open_subtitle_converter(track, encoder.data());
    if (!takes(muxer, track, converted)) continue;
    const char* sound_note =
        encoder == "flac" && is_too_deep_for_flac(track) ? " of 24 bits; MKV keeps all" : ", without loss";
    on_notice(fmt::format("{}: converting the {} to {}{}", name, describe(track), encoder,
                          track.kind == TrackKind::kAudio ? sound_note : ""));
    return converted;
  }
  if (fits) return as_it_is;
  const AVOutputFormat& other = *av_guess_format(is_mp4(muxer) ? "matroska" : "mp4", nullptr, nullptr);
  const char* remedy = is_mp4(other) ? "; MP4 keeps it" : "; MKV keeps it";
  on_notice(fmt::format("{}: dropping the {}, which this libav cannot put in it{}", name, describe(track),
                        takes(other, track, copy(other, track)) ? remedy : ""));
  return nullptr;
}

}  // namespace nvc::libav
