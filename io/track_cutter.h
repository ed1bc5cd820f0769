// Gives out the packets of other tracks that go with a range of frames.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "codec/common/packet_spool.h"

namespace nvc {

// What a decoder may need of the sound before the first sample that is played.
constexpr double kPrerollSeconds = 0.08;

// Marks the sound before `time`, in the track's base, as not played. False if no decoder needs the packet.
[[nodiscard]] bool hide_sound_before(TrackPacket& packet, const Track& track, std::int64_t time);

// Copied video has decoding times as its timestamps. These side data tell the rest.
constexpr const char* kDeltaFrame = "delta";
constexpr const char* kShownAfter = "shown_after";  // ticks, in decimal digits
[[nodiscard]] std::int64_t shown_time(const TrackPacket& packet);

[[nodiscard]] const SideData* find_side_data(const std::vector<SideData>& list, std::string_view type);

// All times are the source's, in the video's time base.
class TrackCutter {
 public:
  // There is a spool for each track.
  TrackCutter(const std::vector<Track>& tracks, std::span<PacketSpool> spools, Rational time_base)
      : tracks_(tracks), spools_(spools), time_base_(time_base) {}

  // Drops what is over by then. It may be called again with a later time.
  void start_at(std::int64_t time);
  void end_at(std::int64_t time) { end_ = time; }
  // A batch of those that have started by `now`, or if `whole`, of sound that has also ended. `zero` becomes
  // 0.
  [[nodiscard]] std::vector<TrackPacket> take(std::int64_t now, bool whole, std::int64_t zero);

 private:
  [[nodiscard]] std::int64_t own_time(std::int64_t time, std::size_t track) const;
  [[nodiscard]] std::optional<std::size_t> next_track(std::int64_t now, bool whole) const;
  bool cut_start(TrackPacket& packet);
  bool cut_end(TrackPacket& packet) const;

  const std::vector<Track>& tracks_;
  std::span<PacketSpool> spools_;
  Rational time_base_;
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> end_;
  std::map<std::size_t, TrackPacket> open_cues_;  // from before the start, and shown until their track's next
};

}  // namespace nvc
