#include "io/libav/audio.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <cstring>
#include <limits>
#include <utility>

namespace nvc::libav {
namespace {

// Times that go back by more than this have started anew, as in joined transport streams.
constexpr double kRestartSeconds = 0.25;

std::string tag_of(const AVStream& stream, const char* key) {
  const AVDictionaryEntry* entry = av_dict_get(stream.metadata, key, nullptr, 0);
  return entry != nullptr && std::strlen(entry->value) <= kMaxAudioTextBytes ? entry->value : "";
}

Track describe(const AVStream& stream) {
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

}  // namespace

bool AudioCollector::add_track(const AVStream& stream) {
  const AVCodecParameters& coded = *stream.codecpar;
  if (coded.codec_type != AVMEDIA_TYPE_AUDIO || coded.codec_id == AV_CODEC_ID_NONE ||
      coded.sample_rate <= 0 || !is_positive(stream.time_base) || tracks_.size() == kMaxTracks ||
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
  if (std::cmp_greater(packet.size, kMaxTrackPacketBytes) || (packet.flags & AV_PKT_FLAG_CORRUPT) != 0)
    return false;
  TrackPacket audio{.track = found->second,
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

std::vector<TrackPacket> AudioCollector::take(std::int64_t zero, Rational time_base) {
  for (TrackPacket& packet : packets_) shift_packet(packet, tracks_, -zero, time_base);
  return std::exchange(packets_, {});
}

}  // namespace nvc::libav
