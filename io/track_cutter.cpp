#include "io/track_cutter.h"

#include <algorithm>

#include "io/parse.h"

namespace nvc {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

}  // namespace

const SideData* find_side_data(const std::vector<SideData>& list, std::string_view type) {
  const auto found = std::ranges::find(list, type, &SideData::type);
  return found == list.end() ? nullptr : &*found;
}

std::int64_t shown_time(const TrackPacket& packet) {
  const SideData* delay = find_side_data(packet.side_data, kShownAfter);
  const auto ticks =
      delay != nullptr ? parse_integer(std::string(delay->bytes.begin(), delay->bytes.end())) : 0;
  return packet.timestamp + std::clamp<std::int64_t>(ticks.value_or(0), 0, kMaxTime);
}

void TrackCutter::start_at(std::int64_t time) {
  span_.from = time;
  for (PacketSpool& spool : spools_) {
    for (; !spool.empty(); spool.pop()) {
      if (TrackPacket copy = spool.front(); cut(copy)) break;
    }
  }
}

bool TrackCutter::cut(TrackPacket& packet) {
  const Track& track = tracks_[packet.track];
  if (track.kind == TrackKind::kSubtitle && packet.duration == 0 && span_.from != -kMaxTime &&
      packet.timestamp < cut_time(span_.from, span_.time_base, track))
    open_cues_[packet.track] = packet;
  const std::int64_t end = packet.timestamp + packet.duration;
  if (!trim_packet(packet, track, span_, true)) return false;
  // A subtitle keeps its end, by which a join knows that the next segment's copy is the same one.
  packet.duration = end - packet.timestamp;
  return true;
}

std::optional<std::size_t> TrackCutter::next_track(std::int64_t now, bool whole) const {
  std::optional<std::size_t> next;
  std::int64_t earliest = kMaxTime + 1;
  for (std::size_t track = 0; track < spools_.size(); ++track) {
    if (spools_[track].empty()) continue;
    const TrackPacket& packet = spools_[track].front();
    const std::int64_t wait = whole && tracks_[track].kind == TrackKind::kAudio ? packet.duration : 0;
    const std::int64_t time =
        rescale_time(packet.timestamp + wait, tracks_[track].time_base, span_.time_base);
    if (time < earliest &&
        (now == kMaxTime ||
         packet.timestamp + wait <= rescale_time(now, span_.time_base, tracks_[track].time_base))) {
      earliest = time;
      next = track;
    }
  }
  return next;
}

std::vector<TrackPacket> TrackCutter::take(std::int64_t now, bool whole, std::int64_t zero) {
  std::vector<TrackPacket> batch;
  for (std::size_t bytes = 0; bytes < kBatchBytes;) {
    const auto track = next_track(now, whole);
    if (!track) break;
    TrackPacket packet = spools_[*track].pop();
    if (!cut(packet)) continue;
    packet.timestamp -= cut_time(zero, span_.time_base, tracks_[*track]);
    bytes += footprint(packet);
    batch.push_back(std::move(packet));
  }
  for (auto& [track, cue] : open_cues_) {
    cue.timestamp = 0;
    batch.insert(batch.begin(), std::move(cue));
  }
  open_cues_.clear();
  return batch;
}

}  // namespace nvc
