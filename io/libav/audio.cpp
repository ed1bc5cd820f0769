#include "io/libav/audio.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <limits>
#include <utility>

namespace nvc::libav {
namespace {

// Two 32-bit counts and two reasons.
constexpr std::size_t kSkipDataBytes = 10;
// Times that go back by more than this have started anew, as in joined transport streams.
constexpr double kRestartSeconds = 0.25;

std::string tag_of(const AVStream& stream, const char* key) {
  const AVDictionaryEntry* entry = av_dict_get(stream.metadata, key, nullptr, 0);
  return entry != nullptr && std::strlen(entry->value) <= kMaxAudioTextBytes ? entry->value : "";
}

AudioTrack describe(const AVStream& stream) {
  const AVCodecParameters& coded = *stream.codecpar;
  return {.codec = avcodec_get_name(coded.codec_id),
          .language = tag_of(stream, "language"),
          .title = tag_of(stream, "title"),
          .time_base = from_av(stream.time_base),
          .sample_rate = coded.sample_rate,
          .channels = coded.ch_layout.nb_channels,
          .bits_per_sample = std::max(coded.bits_per_coded_sample, coded.bits_per_raw_sample),
          .block_bytes = coded.block_align,
          .frame_samples = coded.frame_size,
          .delay_samples = coded.initial_padding,
          .preroll_samples = coded.seek_preroll,
          .bit_rate = av_clipl_int32(coded.bit_rate),
          .channel_mask = coded.ch_layout.order == AV_CHANNEL_ORDER_NATIVE ? coded.ch_layout.u.mask : 0,
          .is_default = (stream.disposition & AV_DISPOSITION_DEFAULT) != 0,
          .setup = {coded.extradata, coded.extradata + coded.extradata_size}};
}

AVStream* add_stream(AVFormatContext& output, const AudioTrack& track, AVCodecID codec) {
  AVStream* stream = avformat_new_stream(&output, nullptr);
  if (stream == nullptr) throw std::bad_alloc();
  AVCodecParameters& coded = *stream->codecpar;
  coded.codec_type = AVMEDIA_TYPE_AUDIO;
  coded.codec_id = codec;
  coded.sample_rate = track.sample_rate;
  coded.ch_layout = {.order = AV_CHANNEL_ORDER_UNSPEC, .nb_channels = track.channels};
  if (std::popcount(track.channel_mask) == track.channels)
    av_channel_layout_from_mask(&coded.ch_layout, track.channel_mask);
  coded.bits_per_coded_sample = coded.bits_per_raw_sample = track.bits_per_sample;
  coded.block_align = track.block_bytes;
  coded.frame_size = track.frame_samples;
  coded.initial_padding = track.delay_samples;
  coded.seek_preroll = track.preroll_samples;
  coded.bit_rate = track.bit_rate;
  if (!track.setup.empty()) {
    coded.extradata =
        static_cast<std::uint8_t*>(av_mallocz(track.setup.size() + AV_INPUT_BUFFER_PADDING_SIZE));
    if (coded.extradata == nullptr) throw std::bad_alloc();
    std::copy(track.setup.begin(), track.setup.end(), coded.extradata);
    coded.extradata_size = static_cast<int>(track.setup.size());
  }
  stream->time_base = to_av(track.time_base);
  stream->disposition = track.is_default ? AV_DISPOSITION_DEFAULT : 0;
  if (!track.language.empty()) av_dict_set(&stream->metadata, "language", track.language.c_str(), 0);
  if (!track.title.empty()) av_dict_set(&stream->metadata, "title", track.title.c_str(), 0);
  return stream;
}

// avformat_query_codec() misses what a muxer takes through a general tag, or refuses for its parameters.
bool muxer_takes(const AVOutputFormat* muxer, const AudioTrack& track, AVCodecID codec) {
  const auto discard = [](void* /*opaque*/, WriteBuffer /*bytes*/, int count) { return count; };
  const auto seek = [](void* /*opaque*/, std::int64_t offset, int /*whence*/) { return offset; };
  const Owned<AVIOContext> io = make_io(nullptr, {.write = discard, .seek = seek});
  AVFormatContext* allocated = nullptr;
  avformat_alloc_output_context2(&allocated, muxer, nullptr, nullptr);
  const Owned<AVFormatContext> trial = own(allocated);
  trial->pb = io.get();
  trial->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  add_stream(*trial, track, codec);
  return avformat_write_header(trial.get(), nullptr) >= 0;
}

}  // namespace

bool AudioCollector::add_track(const AVStream& stream) {
  const AVCodecParameters& coded = *stream.codecpar;
  if (coded.codec_type != AVMEDIA_TYPE_AUDIO || coded.codec_id == AV_CODEC_ID_NONE ||
      coded.sample_rate <= 0 || !is_positive(stream.time_base) || tracks_.size() == kMaxAudioTracks ||
      setup_bytes_ + coded.extradata_size > kMaxAudioSetupBytes)
    return false;
  setup_bytes_ += coded.extradata_size;
  track_of_stream_[stream.index] = tracks_.size();
  tracks_.push_back(describe(stream));
  clocks_.emplace_back();
  return true;
}

bool AudioCollector::collect(const AVPacket& packet) {
  const auto found = track_of_stream_.find(packet.stream_index);
  if (found == track_of_stream_.end() || packet.size == 0) return true;
  if (std::cmp_greater(packet.size, kMaxAudioPacketBytes)) return false;
  AudioPacket audio{.track = found->second,
                    .duration = std::clamp<std::int64_t>(packet.duration, 0, std::numeric_limits<int>::max()),
                    .bytes = {packet.data, packet.data + packet.size}};
  Clock& clock = clocks_[audio.track];
  if (packet.pts > -kMaxTime && packet.pts < kMaxTime) {
    const std::int64_t behind = clock.next ? *clock.next - (packet.pts + clock.shift) : 0;
    if (static_cast<double>(behind) * tracks_[audio.track].time_base.value() > kRestartSeconds)
      clock.shift += behind;
    audio.timestamp = std::min(packet.pts + clock.shift, kMaxTime);
  } else {
    audio.timestamp = clock.next.value_or(0);
  }
  clock.next = std::min(audio.timestamp + audio.duration, kMaxTime);

  std::size_t size = 0;
  const std::uint8_t* skips = av_packet_get_side_data(&packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
  if (skips != nullptr && size >= kSkipDataBytes) {
    audio.skip_start = AV_RL32(skips);
    audio.skip_end = AV_RL32(skips + 4);
  }
  packets_.push_back(std::move(audio));
  return true;
}

bool AudioCollector::has_reached(double seconds) const {
  for (std::size_t track = 0; track < tracks_.size(); ++track) {
    const auto& next = clocks_[track].next;
    if (!next || static_cast<double>(*next) * tracks_[track].time_base.value() < seconds) return false;
  }
  return true;
}

std::vector<AudioPacket> AudioCollector::take(std::int64_t zero, Rational time_base) {
  for (AudioPacket& packet : packets_) shift_audio(packet, tracks_, -zero, time_base);
  return std::exchange(packets_, {});
}

AudioMuxer::AudioMuxer(const std::string& name, AVFormatContext& output, std::vector<AudioTrack> tracks,
                       const NoticeSink& on_notice)
    : context_(output), tracks_(std::move(tracks)) {
  // FLAC and TrueHD in MP4 need it.
  output.strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  for (const AudioTrack& track : tracks_) {
    const AVCodecDescriptor* codec = avcodec_descriptor_get_by_name(track.codec.c_str());
    Output& added = outputs_.emplace_back();
    const bool known = codec != nullptr && codec->type == AVMEDIA_TYPE_AUDIO && track.sample_rate > 0;
    if (known && muxer_takes(output.oformat, track, codec->id)) {
      added.stream = add_stream(output, track, codec->id);
    } else {
      const bool fits_mkv =
          known && muxer_takes(av_guess_format("matroska", nullptr, nullptr), track, codec->id);
      on_notice(fmt::format("{}: dropping the {} audio, which this libav cannot put in it{}", name,
                            track.codec, fits_mkv ? "; MKV keeps it" : ""));
    }
  }
}

std::optional<std::int64_t> AudioMuxer::audible_time(const AudioPacket& packet, Rational time_base) const {
  if (outputs_.at(packet.track).stream == nullptr) return std::nullopt;
  const AudioTrack& track = tracks_[packet.track];
  const std::int64_t hidden = std::max<std::int64_t>(packet.skip_start, track.delay_samples);
  return rescale_time(packet.timestamp + rescale_time(hidden, {1, track.sample_rate}, track.time_base),
                      track.time_base, time_base);
}

int AudioMuxer::write(const AudioPacket& packet, std::int64_t zero, Rational time_base) {
  auto& [stream, last_time] = outputs_.at(packet.track);
  if (stream == nullptr) return 0;
  const Rational own_base = tracks_[packet.track].time_base;
  const Owned<AVPacket> out = own(av_packet_alloc());
  if (av_new_packet(out.get(), static_cast<int>(packet.bytes.size())) < 0) throw std::bad_alloc();
  std::copy(packet.bytes.begin(), packet.bytes.end(), out->data);
  out->stream_index = stream->index;
  out->flags = AV_PKT_FLAG_KEY;
  out->pts = packet.timestamp - rescale_time(zero, time_base, own_base);
  // Before FFmpeg 6, Matroska's reader takes Opus's delay off its times, but the writer does not add it.
  if (LIBAVFORMAT_VERSION_MAJOR < 60 && stream->codecpar->codec_id == AV_CODEC_ID_OPUS &&
      std::string_view(context_.oformat->name) == "matroska")
    out->pts +=
        av_rescale_q(stream->codecpar->initial_padding, {1, stream->codecpar->sample_rate}, to_av(own_base));
  out->duration = packet.duration;
  av_packet_rescale_ts(out.get(), to_av(own_base), stream->time_base);
  // Muxers refuse times that fall, and some also those that stay.
  const bool strict = (context_.oformat->flags & AVFMT_TS_NONSTRICT) == 0;
  out->dts = out->pts = last_time = std::max(out->pts, last_time + (strict ? 1 : 0));
  if (packet.skip_start != 0 || packet.skip_end != 0) {
    std::uint8_t* skips = av_packet_new_side_data(out.get(), AV_PKT_DATA_SKIP_SAMPLES, kSkipDataBytes);
    if (skips == nullptr) throw std::bad_alloc();
    AV_WL32(skips, packet.skip_start);
    AV_WL32(skips + 4, packet.skip_end);
  }
  return av_interleaved_write_frame(&context_, out.get());
}

}  // namespace nvc::libav
