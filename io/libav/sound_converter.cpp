// Sound that a container cannot hold, decoded and packed again as FLAC or PCM.
#include "io/libav/sound_output.h"

extern "C" {
#include <libswresample/swresample.h>
}

#include <algorithm>
#include <array>
#include <utility>

#include "io/libav.h"
#include "io/libav/tracks.h"
#include "kernels/runtime/error.h"

namespace nvc::libav {
namespace {

constexpr int kMaxFlacBits = 24;
constexpr int kPcmPacketSamples = 1024;
// A shorter jump in the times is taken for their jitter.
constexpr double kGapSeconds = 0.03;
constexpr double kOverlapSeconds = 0.1;
constexpr const char* kAction = "convert its audio";

class SoundConverter final : public SoundOutput {
 public:
  SoundConverter(std::string name, const Track& track, Owned<AVCodecContext> decoder,
                 Owned<AVCodecContext> encoder)
      : SoundOutput(track, own(avcodec_parameters_alloc())),
        name_(std::move(name)),
        decoder_(std::move(decoder)),
        encoder_(std::move(encoder)),
        sample_bytes_(av_get_bytes_per_sample(encoder_->sample_fmt) * encoder_->ch_layout.nb_channels),
        frame_samples_(encoder_->frame_size > 0 ? encoder_->frame_size : kPcmPacketSamples) {
    check(avcodec_parameters_from_context(&parameters(), encoder_.get()), name_, kAction);
  }

  void finish(const TrackSink& sink) override {
    decode(nullptr, sink);
    if (resampler_) append(nullptr, 0, sink);
    if (!held_.empty()) encode(held_samples(), sink);
  }

 private:
  // The samples are cut by their times, since a decoder skips only within a packet's first frame, and some
  // packets' lengths are estimates.
  void take(TrackPacket packet, const TrackSink& sink) override {
    const std::int64_t start = std::exchange(packet.skip_start, 0);
    const std::int64_t end = std::exchange(packet.skip_end, 0);
    played_from_ = start > 0 ? packet.timestamp + start : -kMaxTime;
    if (start > 0 && start == packet.duration) played_from_ = kMaxTime;
    played_to_ = end > 0 ? packet.timestamp + packet.duration - end : kMaxTime;
    decode(make_packet(packet).get(), sink);
  }

  // A packet that does not decode leaves a pause, as in a player.
  void decode(const AVPacket* packet, const TrackSink& sink) {
    if (avcodec_send_packet(decoder_.get(), packet) < 0) return;
    for (const Owned<AVFrame> frame = own(av_frame_alloc());
         avcodec_receive_frame(decoder_.get(), frame.get()) >= 0;) {
      const bool timed = packet != nullptr && is_known(frame->pts);
      if (timed) decoded_until_ = frame->pts;
      play(*frame, timed, sink);
    }
  }

  void play(AVFrame& frame, bool timed, const TrackSink& sink) {
    const int rate = source_->sample_rate;
    const std::int64_t time = decoded_until_;
    const std::int64_t length = av_rescale(frame.nb_samples, rate, frame.sample_rate);
    decoded_until_ += length;
    const std::int64_t from = std::clamp(played_from_, time, decoded_until_);
    const std::int64_t to = std::clamp(played_to_, from, decoded_until_);
    if (to == from) return;
    if (timed) follow(av_rescale(from, encoder_->sample_rate, rate), sink);
    prepare(frame);
    const std::int64_t first = (from - time) * frame.nb_samples / length;
    const auto format = static_cast<AVSampleFormat>(frame.format);
    const int channels = frame.ch_layout.nb_channels;
    const int plane_count = av_sample_fmt_is_planar(format) != 0 ? channels : 1;
    std::vector<const std::uint8_t*> planes(frame.extended_data, frame.extended_data + plane_count);
    for (auto& plane : planes) plane += first * av_get_bytes_per_sample(format) * channels / plane_count;
    append(planes.data(), static_cast<int>((to - time) * frame.nb_samples / length - first), sink);
  }

  // All of FLAC's frames but the last have one length, so a pause first fills the open one with silence.
  void follow(std::int64_t time, const TrackSink& sink) {
    const std::int64_t gap = time - time_.value_or(time) - held_samples();
    const double seconds = static_cast<double>(gap) / encoder_->sample_rate;
    if (time_ && seconds <= kGapSeconds && seconds >= -kOverlapSeconds) return;
    if (gap > 0 && !held_.empty()) {
      held_.resize(std::min<std::int64_t>(held_samples() + gap, frame_samples_) * sample_bytes_);
      if (held_samples() == frame_samples_) encode(frame_samples_, sink);
    }
    time_ = time - held_samples();
  }

  // A broadcast may change its channels or rate at any frame.
  void prepare(AVFrame& frame) {
    const std::array shape{frame.format, frame.sample_rate, frame.ch_layout.nb_channels};
    if (std::exchange(shape_, shape) == shape) return;
    AVChannelLayout& layout = frame.ch_layout.nb_channels == encoder_->ch_layout.nb_channels
                                  ? encoder_->ch_layout
                                  : frame.ch_layout;
    SwrContext* made = nullptr;
    check(
        swr_alloc_set_opts2(&made, &encoder_->ch_layout, encoder_->sample_fmt, encoder_->sample_rate, &layout,
                            static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr),
        name_, kAction);
    resampler_.reset(made, [](SwrContext* context) { swr_free(&context); });
    check(swr_init(made), name_, kAction);
  }

  // Null brings out what the resampler holds.
  void append(const std::uint8_t** planes, int samples, const TrackSink& sink) {
    const int room = swr_get_out_samples(resampler_.get(), samples);
    check(room, name_, kAction);
    const std::size_t used = held_.size();
    held_.resize(used + room * sample_bytes_);
    std::uint8_t* end = held_.data() + used;
    const int added = swr_convert(resampler_.get(), &end, room, planes, samples);
    check(added, name_, kAction);
    held_.resize(used + added * sample_bytes_);
    while (held_samples() >= frame_samples_) encode(frame_samples_, sink);
  }

  // These encoders hold no frame back.
  void encode(int samples, const TrackSink& sink) {
    const Owned<AVFrame> frame = own(av_frame_alloc());
    frame->format = encoder_->sample_fmt;
    frame->nb_samples = samples;
    frame->pts = time_.value_or(0);
    check(av_channel_layout_copy(&frame->ch_layout, &encoder_->ch_layout), name_, kAction);
    check(av_frame_get_buffer(frame.get(), 0), name_, kAction);
    const auto end = held_.begin() + static_cast<std::ptrdiff_t>(samples * sample_bytes_);
    std::copy(held_.begin(), end, frame->data[0]);
    held_.erase(held_.begin(), end);
    time_ = frame->pts + samples;
    const Owned<AVPacket> packet = own(av_packet_alloc());
    check(avcodec_send_frame(encoder_.get(), frame.get()), name_, kAction);
    check(avcodec_receive_packet(encoder_.get(), packet.get()), name_, kAction);
    sink(
        {.timestamp = frame->pts, .duration = samples, .bytes = {packet->data, packet->data + packet->size}});
  }

  [[nodiscard]] int held_samples() const { return static_cast<int>(held_.size() / sample_bytes_); }

  std::string name_;
  Owned<AVCodecContext> decoder_;
  Owned<AVCodecContext> encoder_;
  std::size_t sample_bytes_;  // of all channels
  int frame_samples_;
  std::array<int, 3> shape_{};  // of the resampler's input
  std::shared_ptr<SwrContext> resampler_;
  std::vector<std::uint8_t> held_;
  std::optional<std::int64_t> time_;  // of the first sample held
  // In the source's samples.
  std::int64_t decoded_until_ = 0;
  std::int64_t played_from_ = -kMaxTime;
  std::int64_t played_to_ = kMaxTime;
};

AVSampleFormat sample_format(AVCodecID encoder, const Track& track, AVSampleFormat decoded) {
  if (encoder == AV_CODEC_ID_PCM_F32LE) return AV_SAMPLE_FMT_FLT;
  if (encoder == AV_CODEC_ID_PCM_F64LE) return AV_SAMPLE_FMT_DBL;
  // The decoders of disc PCM know their format only after a packet.
  const bool shallow = track.bits_per_sample <= 16 && av_get_bytes_per_sample(decoded) <= 2;
  return encoder == AV_CODEC_ID_FLAC && shallow ? AV_SAMPLE_FMT_S16 : AV_SAMPLE_FMT_S32;
}

}  // namespace

bool is_too_deep_for_flac(const Track& track) {
  const AVCodecID codec = parameters_of(track)->codec_id;
  return codec_is(codec, AV_CODEC_PROP_LOSSLESS) &&
         std::max(track.bits_per_sample, av_get_exact_bits_per_sample(codec)) > kMaxFlacBits;
}

std::unique_ptr<TrackOutput> open_sound_converter(const std::string& name, const Track& track,
                                                  const Track& like, const char* encoder_name) {
  const Owned<AVCodecParameters> coded = parameters_of(like);
  const AVCodec* codec = avcodec_find_encoder_by_name(encoder_name);
  if (codec == nullptr || track.sample_rate <= 0 || coded->ch_layout.nb_channels <= 0) return nullptr;
  Owned<AVCodecContext> decoder = open_decoder(*parameters_of(track), {1, track.sample_rate});
  if (!decoder) return nullptr;
  Owned<AVCodecContext> encoder = own(avcodec_alloc_context3(codec));
  encoder->sample_rate = like.sample_rate;
  encoder->time_base = {1, like.sample_rate};
  encoder->sample_fmt = sample_format(codec->id, like, decoder->sample_fmt);
  if (codec->id == AV_CODEC_ID_FLAC)
    encoder->bits_per_raw_sample = encoder->sample_fmt == AV_SAMPLE_FMT_S16 ? 16 : kMaxFlacBits;
  encoder->ch_layout = coded->ch_layout;
  if (coded->ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
    av_channel_layout_default(&encoder->ch_layout, coded->ch_layout.nb_channels);
  if (avcodec_open2(encoder.get(), codec, nullptr) < 0) return nullptr;
  return std::make_unique<SoundConverter>(name, track, std::move(decoder), std::move(encoder));
}

}  // namespace nvc::libav

namespace nvc {

std::function<void(std::optional<TrackPacket>)> open_flac_converter(const Track& from, Track& to,
                                                                    const TrackSink& sink) {
  libav::ErrorWatch::take_over_log();
  to.bits_per_sample = libav::kMaxFlacBits;
  const std::shared_ptr output = libav::open_sound_converter(from.codec, from, to, "flac");
  if (!output) {
    throw Error(ErrorKind::kFailed, "the streams' audio differs, and libav cannot convert " + from.codec +
                                        " to FLAC in " + std::to_string(to.channels) + " channels");
  }
  const AVCodecParameters& coded = output->parameters();
  to.codec = "flac";
  to.time_base = {1, to.sample_rate};
  to.setup.assign(coded.extradata, coded.extradata + coded.extradata_size);
  return [output, sink](std::optional<TrackPacket> packet) {
    packet ? output->push(std::move(*packet), sink) : output->finish(sink);
  };
}

}  // namespace nvc
