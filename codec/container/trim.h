// Cuts the other tracks' packets to a span of time without decoding them.
// It is all in the header, since io does not link the codec.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "codec/common/track.h"

namespace nvc {

struct TimeSpan {
  Rational time_base;
  std::int64_t from = -kMaxTime;
  std::int64_t to = kMaxTime;
};

[[nodiscard]] inline bool has_samples(const Track& track) {
  return track.kind == TrackKind::kAudio && track.sample_rate > 0;
}

// How long before a cut a decoder must start, in this time base, to get the first samples right.
[[nodiscard]] inline std::int64_t preroll_of(const Track& track, Rational time_base) {
  constexpr std::int64_t kPrerollMilliseconds = 80;
  // Lossless codecs carry no state from one packet to the next.
  if (!has_samples(track) || track.codec.starts_with("pcm_") || track.codec == "flac" ||
      track.codec == "alac")
    return 0;
  return -rescale_time(-kPrerollMilliseconds, {1, 1000}, time_base);
}

[[nodiscard]] inline std::int64_t nearest_time(std::int64_t time, Rational from, Rational to) {
  return (rescale_time(2 * time, from, to) + 1) >> 1;
}

// Where a cut falls in a track's own time base: at the nearest sample, or else at the next tick.
[[nodiscard]] inline std::int64_t cut_time(std::int64_t time, Rational time_base, const Track& track) {
  return has_samples(track) ? nearest_time(time, time_base, track.time_base)
                            : -rescale_time(-time, time_base, track.time_base);
}

// A container may round a packet's duration, or shorten the last one's to hide the encoder's padding.
[[nodiscard]] inline std::int64_t decoded_samples(const TrackPacket& packet, const Track& track) {
  constexpr std::array<std::string_view, 5> kFixedLength{"aac", "mp2", "mp3", "ac3", "eac3"};
  const std::int64_t stated = nearest_time(packet.duration, track.time_base, {1, track.sample_rate});
  const bool is_fixed = std::ranges::find(kFixedLength, track.codec) != kFixedLength.end();
  const bool is_one_frame = track.frame_samples > 0 && stated < track.frame_samples * std::int64_t{3} / 2;
  return is_fixed && is_one_frame ? track.frame_samples : std::min<std::int64_t>(stated, UINT32_MAX);
}

// The samples of an audio packet that are played, in a time base of one sample.
[[nodiscard]] inline TimeSpan audible_span(const TrackPacket& packet, const Track& track) {
  const Rational sample{1, track.sample_rate};
  const std::int64_t start = nearest_time(packet.timestamp, track.time_base, sample);
  return {sample, start + packet.skip_start, start + decoded_samples(packet, track) - packet.skip_end};
}

[[nodiscard]] inline bool trim_audio(TrackPacket& packet, const Track& track, const TimeSpan& span,
                                     bool preroll) {
  const Rational sample{1, track.sample_rate};
  const std::int64_t start = nearest_time(packet.timestamp, track.time_base, sample);
  const std::int64_t length = decoded_samples(packet, track);
  // Matroska's times are rounded to milliseconds, which is no reason to cut.
  const std::int64_t tick = rescale_time(1, track.time_base, sample);
  const std::int64_t slack = tick > 1 ? std::min(tick, rescale_time(1, {1, 1000}, sample)) : 0;
  const std::int64_t early =
      span.from == -kMaxTime ? 0 : nearest_time(span.from, span.time_base, sample) - start;
  const std::int64_t late =
      span.to == kMaxTime ? 0 : start + length - nearest_time(span.to, span.time_base, sample);
  if (early > slack && early >= length - slack + (preroll && length > 0 ? preroll_of(track, sample) : 0))
    return false;
  if (span.to != kMaxTime && late >= std::max<std::int64_t>(length - slack, length > 0 ? 1 : 0)) return false;
  if (early > slack) packet.skip_start = std::max<std::int64_t>(packet.skip_start, std::min(early, length));
  if (late > slack) packet.skip_end = std::max<std::int64_t>(packet.skip_end, late);
  return true;
}

// False if nothing of the packet is left. Audio keeps its times and gets skipped samples; with `preroll`,
// the packets that a decoder needs before the span stay too. Subtitles and data get shorter times, and a
// copied picture stays only if it starts in the span.
[[nodiscard]] inline bool trim_packet(TrackPacket& packet, const Track& track, const TimeSpan& span,
                                      bool preroll = false) {
  if (has_samples(track)) return trim_audio(packet, track, span, preroll);
  const auto own_time = [&](std::int64_t time) {
    return time == kMaxTime || time == -kMaxTime ? 2 * time : cut_time(time, span.time_base, track);
  };
  const std::int64_t from = std::max(packet.timestamp, own_time(span.from));
  const std::int64_t to = std::min(packet.timestamp + packet.duration, own_time(span.to));
  const bool is_over = to <= from || track.kind == TrackKind::kVideo;
  if (from >= own_time(span.to) || (from > packet.timestamp && is_over)) return false;
  packet.timestamp = from;
  packet.duration = to - from;
  return true;
}

}  // namespace nvc
