#include "io/track_cutter.h"

#include <algorithm>
#include <limits>

#include "io/parse.h"

namespace nvc {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

std::uint32_t samples_in(std::int64_t ticks, const Track& track) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(
      rescale_time(ticks, track.time_base, {1, track.sample_rate}), 0, std::numeric_limits<int>::max()));
}

}  // namespace

bool hide_sound_before(TrackPacket& packet, const Track& track, std::int64_t time) {
  packet.skip_start = std::max(packet.skip_start, samples_in(time - packet.timestamp, track));
  const std::int64_t distance = time - packet.timestamp - packet.duration;
  return static_cast<double>(distance) * track.time_base.value() <= kPrerollSeconds;
}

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

std::int64_t TrackCutter::own_time(std::int64_t time, std::size_t track) const {
  return rescale_time(time, time_base_, tracks_[track].time_base);
}

void TrackCutter::start_at(std::int64_t time) {
  start_ = time;
  for (PacketSpool& spool : spools_) {
    for (; !spool.empty(); spool.pop()) {
      if (TrackPacket copy = spool.front(); cut_start(copy)) break;
    }
  }
}

bool TrackCutter::cut_start(TrackPacket& packet) {
  if (!start_) return true;
  const Track& track = tracks_[packet.track];
  const std::int64_t start = own_time(*start_, packet.track);
  if (packet.timestamp >= start) return true;
  if (track.kind == TrackKind::kAudio) return hide_sound_before(packet, track, start);
  if (track.kind != TrackKind::kSubtitle) return false;
  if (packet.duration == 0) open_cues_[packet.track] = packet;
  packet.duration -= start - packet.timestamp;
  packet.timestamp = start;
  return packet.duration > 0;
}

bool TrackCutter::cut_end(TrackPacket& packet) const {
  if (!end_) return true;
  const Track& track = tracks_[packet.track];
  const std::int64_t end = own_time(*end_, packet.track);
  if (track.kind == TrackKind::kAudio)
    packet.skip_end = std::max(packet.skip_end, samples_in(packet.timestamp + packet.duration - end, track));
  return packet.timestamp < end;
}

std::optional<std::size_t> TrackCutter::next_track(std::int64_t now, bool whole) const {
  std::optional<std::size_t> next;
  std::int64_t earliest = kMaxTime + 1;
  for (std::size_t track = 0; track < spools_.size(); ++track) {
    if (spools_[track].empty()) continue;
    const TrackPacket& packet = spools_[track].front();
    const std::int64_t wait = whole && tracks_[track].kind == TrackKind::kAudio ? packet.duration : 0;
    const std::int64_t time = rescale_time(packet.timestamp + wait, tracks_[track].time_base, time_base_);
    if (time < earliest && (now == kMaxTime || packet.timestamp + wait <= own_time(now, track))) {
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
    if (!cut_start(packet) || !cut_end(packet)) continue;
    packet.timestamp -= own_time(zero, *track);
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
