// Compressed audio, which nvc carries beside the video without decoding it.
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <string>
#include <vector>

#include "codec/frame.h"

namespace nvc {

constexpr std::size_t kMaxAudioTracks = 32;
constexpr std::size_t kMaxAudioPacketBytes = std::size_t{1} << 20;
// Of all tracks together.
constexpr std::size_t kMaxAudioSetupBytes = 48000;
constexpr std::size_t kMaxAudioTextBytes = 100;
// Times beyond this are garbage, and sums of them could overflow.
constexpr std::int64_t kMaxTime = std::int64_t{1} << 56;

// A number that is not known is 0.
struct AudioTrack {
  std::string codec;     // FFmpeg's name for it
  std::string language;  // ISO 639-2, or empty
  std::string title;
  Rational time_base;
  std::int32_t sample_rate = 0;
  std::int32_t channels = 0;
  std::int32_t bits_per_sample = 0;
  std::int32_t block_bytes = 0;
  std::int32_t frame_samples = 0;
  std::int32_t delay_samples = 0;
  std::int32_t preroll_samples = 0;
  std::int32_t bit_rate = 0;
  std::uint64_t channel_mask = 0;
  bool is_default = false;
  std::vector<std::uint8_t> setup;  // what the codec's decoder needs before the first packet
  bool operator==(const AudioTrack&) const = default;
};

struct AudioPacket {
  std::size_t track = 0;
  std::int64_t timestamp = 0;  // in the track's time base, from the same zero as the video's
  std::int64_t duration = 0;
  std::uint32_t skip_start = 0;  // decoded samples that are not played
  std::uint32_t skip_end = 0;
  std::vector<std::uint8_t> bytes;
  bool operator==(const AudioPacket&) const = default;
};

using AudioSink = std::function<void(AudioPacket)>;

// Rounds down, and stays within ±kMaxTime.
[[nodiscard]] inline std::int64_t rescale_time(std::int64_t time, Rational from, Rational to) {
  using Wide = __int128;
  const Wide scaled = Wide{time} * from.num * to.den;
  const Wide unit = Wide{from.den} * to.num;
  const Wide result = scaled / unit - (scaled % unit < 0 ? 1 : 0);
  return static_cast<std::int64_t>(std::clamp<Wide>(result, -kMaxTime, kMaxTime));
}

// Moves a packet later by a time that is given in another base.
inline void shift_audio(AudioPacket& packet, const std::vector<AudioTrack>& tracks, std::int64_t time,
                        Rational time_base) {
  // Rounding down would put audio that starts with a frame before it.
  const std::int64_t shift = -rescale_time(-time, time_base, tracks.at(packet.track).time_base);
  packet.timestamp = std::clamp(packet.timestamp + shift, -kMaxTime, kMaxTime);
}

// Holds packets until the video reaches them. Each belongs to the frame during which it starts.
class AudioQueue {
 public:
  AudioQueue(const std::vector<AudioTrack>& tracks, Rational video_time_base) : video_base_(video_time_base) {
    for (const AudioTrack& track : tracks) bases_.push_back(track.time_base);
  }

  void push(AudioPacket packet) {
    bytes_ += footprint(packet);
    packets_.push_back(std::move(packet));
  }
  // Audio that runs this far ahead of the video should be passed on as it is.
  [[nodiscard]] bool is_full() const { return bytes_ > std::size_t{64} << 20; }

  // Those that start before this time of the video, in the order they came.
  std::vector<AudioPacket> take_before(std::int64_t time) {
    const auto later =
        std::stable_partition(packets_.begin(), packets_.end(), [&](const AudioPacket& packet) {
          return rescale_time(packet.timestamp, bases_.at(packet.track), video_base_) < time;
        });
    std::vector<AudioPacket> taken(std::make_move_iterator(packets_.begin()), std::make_move_iterator(later));
    packets_.erase(packets_.begin(), later);
    for (const AudioPacket& packet : taken) bytes_ -= footprint(packet);
    return taken;
  }
  std::vector<AudioPacket> take_all() { return take_before(kMaxTime + 1); }

 private:
  static std::size_t footprint(const AudioPacket& packet) { return sizeof packet + packet.bytes.size(); }

  Rational video_base_;
  std::vector<Rational> bases_;
  std::vector<AudioPacket> packets_;
  std::size_t bytes_ = 0;
};

}  // namespace nvc
