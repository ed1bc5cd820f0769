#include "io/libav/tracks.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <algorithm>
#include <bit>
#include <limits>

#include "io/libav/side_data.h"
#include "io/libav/tags.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

// Two 32-bit counts and two reasons.
constexpr std::size_t kSkipDataBytes = 10;
constexpr int kMaxChannels = 512;

constexpr std::pair<TrackKind, AVMediaType> kMediaTypes[] = {
    {TrackKind::kAudio, AVMEDIA_TYPE_AUDIO},
    {TrackKind::kSubtitle, AVMEDIA_TYPE_SUBTITLE},
    {TrackKind::kData, AVMEDIA_TYPE_DATA},
    {TrackKind::kAttachment, AVMEDIA_TYPE_ATTACHMENT},
    {TrackKind::kVideo, AVMEDIA_TYPE_VIDEO}};

void describe_sound(const AVCodecParameters& coded, Track& track) {
  track.time_base = {1, coded.sample_rate};
  track.sample_rate = coded.sample_rate;
  track.channels = coded.ch_layout.nb_channels;
  track.bits_per_sample = std::max(coded.bits_per_coded_sample, coded.bits_per_raw_sample);
  track.block_bytes = coded.block_align;
  track.frame_samples = coded.frame_size;
  track.delay_samples = coded.initial_padding;
  track.preroll_samples = coded.seek_preroll;
  track.bit_rate = av_clipl_int32(coded.bit_rate);
  track.channel_mask = coded.ch_layout.order == AV_CHANNEL_ORDER_NATIVE ? coded.ch_layout.u.mask : 0;
}

}  // namespace

Track track_of(const AVStream& stream) {
  const AVCodecParameters& coded = *stream.codecpar;
  Track track{.kind = TrackKind::kData, .properties = properties_of(stream)};
  for (const auto& [kind, type] : kMediaTypes) {
    if (type == coded.codec_type) track.kind = kind;
  }
  if (coded.codec_id != AV_CODEC_ID_NONE) track.codec = avcodec_get_name(coded.codec_id);
  track.time_base = is_positive(stream.time_base) ? from_av(stream.time_base) : Rational{1, 1};
  track.width = coded.width;
  track.height = coded.height;
  track.setup.assign(coded.extradata, coded.extradata + coded.extradata_size);
  if (track.kind == TrackKind::kAudio) describe_sound(coded, track);
  if (track.kind == TrackKind::kData) track.codec_tag = coded.codec_tag;
  if (is_cover(stream))
    track.setup.assign(stream.attached_pic.data, stream.attached_pic.data + stream.attached_pic.size);
  return track;
}

void set_extradata(AVCodecParameters& coded, std::span<const std::uint8_t> bytes) {
  av_freep(&coded.extradata);
  coded.extradata_size = 0;
  if (bytes.empty()) return;
  coded.extradata = static_cast<std::uint8_t*>(av_mallocz(bytes.size() + AV_INPUT_BUFFER_PADDING_SIZE));
  if (coded.extradata == nullptr) throw std::bad_alloc();
  std::ranges::copy(bytes, coded.extradata);
  coded.extradata_size = static_cast<int>(bytes.size());
}

Owned<AVCodecParameters> parameters_of(const Track& track) {
  Owned<AVCodecParameters> coded = own(avcodec_parameters_alloc());
  for (const auto& [kind, type] : kMediaTypes) {
    if (kind == track.kind) coded->codec_type = type;
  }
  const AVCodecDescriptor* codec = avcodec_descriptor_get_by_name(track.codec.c_str());
  if (codec != nullptr && codec->type == coded->codec_type) coded->codec_id = codec->id;
  const auto count = [](std::int32_t value) { return std::max(value, 0); };
  coded->codec_tag = track.kind == TrackKind::kData ? track.codec_tag : 0;
  coded->width = count(track.width);
  coded->height = count(track.height);
  coded->sample_rate = count(track.sample_rate);
  coded->ch_layout = {.order = AV_CHANNEL_ORDER_UNSPEC,
                      .nb_channels = std::clamp(track.channels, 0, kMaxChannels)};
  if (track.channels > 0 && std::popcount(track.channel_mask) == track.channels)
    av_channel_layout_from_mask(&coded->ch_layout, track.channel_mask);
  coded->bits_per_coded_sample = coded->bits_per_raw_sample = std::clamp(track.bits_per_sample, 0, 64);
  coded->block_align = count(track.block_bytes);
  coded->frame_size = count(track.frame_samples);
  coded->initial_padding = count(track.delay_samples);
  coded->seek_preroll = count(track.preroll_samples);
  coded->bit_rate = count(track.bit_rate);
  set_extradata(*coded, track.setup);
  return coded;
}

TrackPacket copy_packet(const AVPacket& packet) {
  TrackPacket copy{.timestamp = packet.pts,
                   .duration = std::clamp<std::int64_t>(packet.duration, 0, kMaxTime),
                   .bytes = {packet.data, packet.data + packet.size},
                   .side_data = side_data_of(packet)};
  std::size_t size = 0;
  const std::uint8_t* skips = av_packet_get_side_data(&packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
  if (skips != nullptr && size >= kSkipDataBytes) {
    copy.skip_start = AV_RL32(skips);
    copy.skip_end = AV_RL32(skips + 4);
  }
  return copy;
}

Owned<AVPacket> make_packet(const TrackPacket& packet) {
  Owned<AVPacket> made = own(av_packet_alloc());
  if (av_new_packet(made.get(), static_cast<int>(packet.bytes.size())) < 0) throw std::bad_alloc();
  std::ranges::copy(packet.bytes, made->data);
  made->dts = packet.timestamp;
  made->pts = shown_time(packet);
  made->duration = packet.duration;
  made->flags = find_side_data(packet.side_data, kDeltaFrame) != nullptr ? 0 : AV_PKT_FLAG_KEY;
  for (const SideData& entry : packet.side_data) add_side_data(*made, entry);
  if (packet.skip_start != 0 || packet.skip_end != 0) {
    std::uint8_t* skips = av_packet_new_side_data(made.get(), AV_PKT_DATA_SKIP_SAMPLES, kSkipDataBytes);
    if (skips == nullptr) throw std::bad_alloc();
    constexpr std::uint32_t kMost = std::numeric_limits<int>::max();
    AV_WL32(skips, std::min(packet.skip_start, kMost));
    AV_WL32(skips + 4, std::min(packet.skip_end, kMost));
  }
  return made;
}

}  // namespace nvc::libav
