#include "codec/container/track_spool.h"

namespace nvc {

TrackSpool::TrackSpool(const std::vector<Track>& tracks, Rational video_time_base)
    : video_base_(video_time_base) {
  for (const Track& track : tracks) bases_.push_back(track.time_base);
}

std::int64_t TrackSpool::start_of(const TrackPacket& packet) const {
  return rescale_time(packet.timestamp, bases_.at(packet.track), video_base_);
}

std::int64_t TrackSpool::end_of(const TrackPacket& packet) const {
  return -rescale_time(-packet.timestamp - packet.duration, bases_.at(packet.track), video_base_);
}

void TrackSpool::push(TrackPacket packet) {
  // The tracks share the memory, since a stream may have thousands.
  const std::size_t share = std::max<std::size_t>(2 * PacketSpool::kMemoryBytes / bases_.size(), 256 << 10);
  PacketSpool& lane = lanes_.try_emplace(packet.track, share).first->second;
  lane.push(std::move(packet));
}

void TrackSpool::pop_before(std::int64_t time, const TrackSink& sink, bool whole) {
  for (;;) {
    PacketSpool* next = nullptr;
    std::int64_t earliest = time;
    for (auto& [track, lane] : lanes_) {
      const std::int64_t start = start_of(lane.front());
      if (start >= earliest || (whole && end_of(lane.front()) > time)) continue;
      earliest = start;
      next = &lane;
    }
    if (next == nullptr) return;
    TrackPacket packet = next->pop();
    if (next->empty()) lanes_.erase(packet.track);
    sink(std::move(packet));
  }
}

}  // namespace nvc
