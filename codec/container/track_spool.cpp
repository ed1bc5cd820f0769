#include "codec/container/track_spool.h"

#include "codec/container/container_layout.h"

namespace nvc {
namespace {

constexpr std::size_t kMemoryBytes = std::size_t{8} << 20;
constexpr std::size_t kSpillBytes = std::size_t{256} << 10;

}  // namespace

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
  Lane& lane = lanes_[packet.track];
  const std::size_t bytes = container::footprint(packet);
  if (lane.head.empty() || (head_bytes_ < kMemoryBytes && lane.spilled.empty() && lane.tail.empty())) {
    head_bytes_ += bytes;
    return lane.head.push_back(std::move(packet));
  }
  lane.tail.push_back(std::move(packet));
  lane.tail_bytes += bytes;
  if (lane.tail_bytes < kSpillBytes) return;
  if (!file_) file_ = std::make_unique<TemporaryFile>();
  const std::vector<std::uint8_t> run = container::pack_run(lane.tail);
  file_->append(run);
  lane.spilled.emplace_back(file_->size() - std::ssize(run), run.size());
  ++spilled_runs_;
  lane.tail.clear();
  lane.tail_bytes = 0;
}

void TrackSpool::refill(Lane& lane) {
  const auto add = [&](TrackPacket packet) {
    head_bytes_ += container::footprint(packet);
    lane.head.push_back(std::move(packet));
  };
  if (lane.spilled.empty()) {
    for (TrackPacket& packet : lane.tail) add(std::move(packet));
    lane.tail.clear();
    lane.tail_bytes = 0;
    return;
  }
  std::vector<std::uint8_t> run(lane.spilled.front().second);
  run.resize(file_->read(lane.spilled.front().first, run));
  lane.spilled.pop_front();
  if (--spilled_runs_ == 0) file_.reset();
  container::parse_run(run, kContainerVersion, bases_.size(), add);
}

void TrackSpool::pop_before(std::int64_t time, const TrackSink& sink, bool whole) {
  for (;;) {
    Lane* next = nullptr;
    std::int64_t earliest = time;
    for (auto& [track, lane] : lanes_) {
      const std::int64_t start = start_of(lane.head.front());
      if (start >= earliest || (whole && end_of(lane.head.front()) > time)) continue;
      earliest = start;
      next = &lane;
    }
    if (next == nullptr) return;
    TrackPacket packet = std::move(next->head.front());
    next->head.pop_front();
    head_bytes_ -= container::footprint(packet);
    if (next->head.empty()) refill(*next);
    if (next->head.empty()) lanes_.erase(packet.track);
    sink(std::move(packet));
  }
}

}  // namespace nvc
