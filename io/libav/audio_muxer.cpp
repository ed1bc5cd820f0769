#include "io/libav/audio.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <fmt/core.h>

#include <bit>

namespace nvc::libav {
namespace {

// What a decoder may need of the audio before the first sample that is played.
constexpr double kPrerollSeconds = 0.08;

void fill_parameters(const Track& track, AVCodecID codec, AVCodecParameters& coded) {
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
}

AVStream* add_stream(AVFormatContext& output, const Track& track, const AVCodecParameters& coded) {
  AVStream* stream = avformat_new_stream(&output, nullptr);
  if (stream == nullptr || avcodec_parameters_copy(stream->codecpar, &coded) < 0) throw std::bad_alloc();
  stream->time_base = to_av(track.time_base);
  stream->disposition = track.is_default ? AV_DISPOSITION_DEFAULT : 0;
  if (!track.language.empty()) av_dict_set(&stream->metadata, "language", track.language.c_str(), 0);
  if (!track.title.empty()) av_dict_set(&stream->metadata, "title", track.title.c_str(), 0);
  return stream;
}

// avformat_query_codec() misses what a muxer takes through a general tag, or refuses for its parameters.
bool muxer_takes(const AVOutputFormat* muxer, const Track& track, const AVCodecParameters& coded) {
  const auto discard = [](void* /*opaque*/, WriteBuffer /*bytes*/, int count) { return count; };
  const auto seek = [](void* /*opaque*/, std::int64_t offset, int /*whence*/) { return offset; };
  const Owned<AVIOContext> io = make_io(nullptr, {.write = discard, .seek = seek});
  AVFormatContext* allocated = nullptr;
  avformat_alloc_output_context2(&allocated, muxer, nullptr, nullptr);
  const Owned<AVFormatContext> trial = own(allocated);
  trial->pb = io.get();
  trial->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  add_stream(*trial, track, coded);
  return avformat_write_header(trial.get(), nullptr) >= 0;
}

}  // namespace

AudioMuxer::AudioMuxer(const std::string& name, AVFormatContext& output, std::vector<Track> tracks,
                       const NoticeSink& on_notice)
    : context_(output), tracks_(std::move(tracks)) {
  // FLAC and TrueHD in MP4 need it.
  output.strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  for (const Track& track : tracks_) outputs_.push_back(add_output(name, track, on_notice));
}

AudioMuxer::Output AudioMuxer::add_output(const std::string& name, const Track& track,
                                          const NoticeSink& on_notice) {
  const AVCodecDescriptor* codec = avcodec_descriptor_get_by_name(track.codec.c_str());
  // Its setup is inside its packets, so the muxer must go back to put it into the header.
  if (track.codec == "aac" && track.setup.empty() && context_.pb->seekable == 0) {
    on_notice(name + ": dropping the aac audio, which cannot go into a pipe; a file keeps it");
    return {};
  }
  bool fits_mkv = false;
  if (codec != nullptr && codec->type == AVMEDIA_TYPE_AUDIO && track.sample_rate > 0) {
    const Owned<AVCodecParameters> coded = own(avcodec_parameters_alloc());
    fill_parameters(track, codec->id, *coded);
    const bool fits = muxer_takes(context_.oformat, track, *coded);
    // Later versions of libav put PCM into MP4, but FFmpeg 5.1 plays 24 bits of that as noise.
    const bool is_mp4 = std::string_view(context_.oformat->name) == "mp4";
    if (auto packer = fits && !is_mp4 ? nullptr : FlacPacker::open(name, *coded, track.time_base)) {
      on_notice(fmt::format("{}: packing the {} audio as FLAC, without loss", name, track.codec));
      check(avcodec_parameters_from_context(coded.get(), &packer->encoder()), name, "write");
      return {add_stream(context_, track, *coded), std::move(packer)};
    }
    if (fits) return {add_stream(context_, track, *coded)};
    fits_mkv = muxer_takes(av_guess_format("matroska", nullptr, nullptr), track, *coded);
  }
  on_notice(fmt::format("{}: dropping the {} audio, which this libav cannot put in it{}", name, track.codec,
                        fits_mkv ? "; MKV keeps it" : ""));
  return {};
}

std::optional<std::int64_t> AudioMuxer::audible_time(const TrackPacket& packet, Rational time_base) const {
  if (outputs_.at(packet.track).stream == nullptr) return std::nullopt;
  const Track& track = tracks_[packet.track];
  const std::int64_t hidden = std::max<std::int64_t>(packet.skip_start, track.delay_samples);
  return rescale_time(packet.timestamp + rescale_time(hidden, {1, track.sample_rate}, track.time_base),
                      track.time_base, time_base);
}

int AudioMuxer::write(const TrackPacket& packet, std::int64_t zero, Rational time_base) {
  Output& output = outputs_.at(packet.track);
  const AVStream* stream = output.stream;
  if (stream == nullptr) return 0;
  const Rational own_base = tracks_[packet.track].time_base;
  // An edit list can hide seconds of audio, which Matroska would play.
  if (!output.audible_from) output.audible_from = audible_time(packet, own_base);
  const std::int64_t hidden = output.audible_from.value_or(0) - (packet.timestamp + packet.duration);
  if (static_cast<double>(hidden) * own_base.value() > kPrerollSeconds) return 0;

  const Owned<AVPacket> out = own(av_packet_alloc());
  if (av_new_packet(out.get(), static_cast<int>(packet.bytes.size())) < 0) throw std::bad_alloc();
  std::copy(packet.bytes.begin(), packet.bytes.end(), out->data);
  out->pts = packet.timestamp - rescale_time(zero, time_base, own_base);
  // Before FFmpeg 6, Matroska's reader takes Opus's delay off its times, but the writer does not add it.
  if (LIBAVFORMAT_VERSION_MAJOR < 60 && stream->codecpar->codec_id == AV_CODEC_ID_OPUS &&
      std::string_view(context_.oformat->name) == "matroska")
    out->pts +=
        av_rescale_q(stream->codecpar->initial_padding, {1, stream->codecpar->sample_rate}, to_av(own_base));
  out->duration = packet.duration;
  if (packet.skip_start != 0 || packet.skip_end != 0) {
    std::uint8_t* skips = av_packet_new_side_data(out.get(), AV_PKT_DATA_SKIP_SAMPLES, kSkipDataBytes);
    if (skips == nullptr) throw std::bad_alloc();
    AV_WL32(skips, packet.skip_start);
    AV_WL32(skips + 4, packet.skip_end);
  }
  return output.packer ? pack(output, out.get()) : mux(output, *out, to_av(own_base));
}

int AudioMuxer::finish() {
  for (Output& output : outputs_) {
    if (const int result = output.packer ? pack(output, nullptr) : 0; result < 0) return result;
  }
  return 0;
}

int AudioMuxer::pack(Output& output, const AVPacket* pcm) {
  for (const Owned<AVPacket>& packet : output.packer->pack(pcm)) {
    if (const int result = mux(output, *packet, output.packer->encoder().time_base); result < 0)
      return result;
  }
  return 0;
}

int AudioMuxer::mux(Output& output, AVPacket& packet, AVRational time_base) {
  packet.stream_index = output.stream->index;
  packet.flags = AV_PKT_FLAG_KEY;
  av_packet_rescale_ts(&packet, time_base, output.stream->time_base);
  // Muxers refuse times that fall, and some also those that stay.
  const bool strict = (context_.oformat->flags & AVFMT_TS_NONSTRICT) == 0;
  packet.dts = packet.pts = output.last_time = std::max(packet.pts, output.last_time + (strict ? 1 : 0));
  return av_interleaved_write_frame(&context_, &packet);
}

}  // namespace nvc::libav
