// Gives out the packets of other tracks that go with a range of frames.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "codec/common/packet_spool.h"
#include "codec/container/trim.h"

namespace nvc {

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
      : tracks_(tracks), spools_(spools), span_{time_base} {}

  // Drops what is over by then. It may be called again with a later time.
  void start_at(std::int64_t time);
  void end_at(std::int64_t time) { span_.to = time; }
  // A batch of those that have started by `now`, or if `whole`, of sound that has also ended. `zero` becomes
  // 0.
  [[nodiscard]] std::vector<TrackPacket> take(std::int64_t now, bool whole, std::int64_t zero);

 private:
  [[nodiscard]] std::optional<std::size_t> next_track(std::int64_t now, bool whole) const;
  bool cut(TrackPacket& packet);

  const std::vector<Track>& tracks_;
  std::span<PacketSpool> spools_;
  TimeSpan span_;
  std::map<std::size_t, TrackPacket> open_cues_;  // from before the start, and shown until their track's next
};

}  // namespace nvc
