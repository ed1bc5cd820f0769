#include "codec/container/trim.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace nvc {
namespace {

constexpr Rational kTrimUnit{1, 1000};

std::int64_t rounded(std::int64_t time, Rational from, Rational to) {
  return (rescale_time(2 * time, from, to) + 1) >> 1;
}

// A container may round a packet's duration, or shorten the last one's to hide the encoder's padding.
std::int64_t decoded_samples(const TrackPacket& packet, const Track& track) {
  constexpr std::array<std::string_view, 5> kFixedLength{"aac", "mp2", "mp3", "ac3", "eac3"};
  const std::int64_t stated = rounded(packet.duration, track.time_base, {1, track.sample_rate});
  const bool is_fixed = std::ranges::find(kFixedLength, track.codec) != kFixedLength.end();
  const bool is_one_frame = track.frame_samples > 0 && stated < track.frame_samples * std::int64_t{3} / 2;
  return is_fixed && is_one_frame ? track.frame_samples : std::min<std::int64_t>(stated, UINT32_MAX);
}

bool trim_audio(TrackPacket& packet, const Track& track, const TimeSpan& span, bool preroll) {
  const Rational sample{1, track.sample_rate};
  const std::int64_t start = rounded(packet.timestamp, track.time_base, sample);
  const std::int64_t length = decoded_samples(packet, track);
  // Matroska's times are rounded to milliseconds, which is no reason to cut.
  const std::int64_t tick = rescale_time(1, track.time_base, sample);
  const std::int64_t slack = tick > 1 ? std::min(tick, rescale_time(1, kTrimUnit, sample)) : 0;
  const std::int64_t early = span.from == -kMaxTime ? 0 : rounded(span.from, span.time_base, sample) - start;
  const std::int64_t late =
      span.to == kMaxTime ? 0 : start + length - rounded(span.to, span.time_base, sample);
  if (early > slack && early >= length - slack + (preroll && length > 0 ? preroll_of(track, sample) : 0))
    return false;
  if (span.to != kMaxTime && late >= std::max<std::int64_t>(length - slack, length > 0 ? 1 : 0)) return false;
  if (early > slack) packet.skip_start = std::max<std::int64_t>(packet.skip_start, std::min(early, length));
  if (late > slack) packet.skip_end = std::max<std::int64_t>(packet.skip_end, late);
  return true;
}

}  // namespace

std::int64_t preroll_of(const Track& track, Rational time_base) {
  constexpr std::int64_t kPrerollMilliseconds = 80;
  // Lossless codecs carry no state from one packet to the next.
  if (!has_samples(track) || track.codec.starts_with("pcm_") || track.codec == "flac" ||
      track.codec == "alac")
    return 0;
  return -rescale_time(-kPrerollMilliseconds, kTrimUnit, time_base);
}

TimeSpan audible_span(const TrackPacket& packet, const Track& track) {
  const Rational sample{1, track.sample_rate};
  const std::int64_t start = rounded(packet.timestamp, track.time_base, sample);
  return {sample, start + packet.skip_start, start + decoded_samples(packet, track) - packet.skip_end};
}

bool trim_packet(TrackPacket& packet, const Track& track, const TimeSpan& span, bool preroll) {
  if (has_samples(track)) return trim_audio(packet, track, span, preroll);
  const auto own_time = [&](std::int64_t time) {
    return time == kMaxTime || time == -kMaxTime ? 2 * time
                                                 : -rescale_time(-time, span.time_base, track.time_base);
  };
  const std::int64_t from = std::max(packet.timestamp, own_time(span.from));
  const std::int64_t to = std::min(packet.timestamp + packet.duration, own_time(span.to));
  if (from >= own_time(span.to) || (from > packet.timestamp && to <= from)) return false;
  packet.timestamp = from;
  packet.duration = to - from;
  return true;
}

}  // namespace nvc
