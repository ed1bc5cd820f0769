#include "apps/nvc/encoding/read_ahead.h"

#include <memory>
#include <utility>

#include "codec/common/damage.h"

namespace nvc::cli {

ReadAhead::ReadAhead(VideoReader& reader, std::size_t depth)
    : reader_(reader), depth_(depth), tasks_(depth > 0 ? depth + 1 : 0) {}

Arrival ReadAhead::next() {
  while (arrivals_.size() <= depth_) {
    const auto task = std::make_shared<std::packaged_task<Arrival()>>([this] { return read(); });
    arrivals_.push_back(task->get_future());
    tasks_.post([task] { (*task)(); });
  }
  std::future<Arrival> first = std::move(arrivals_.front());
  arrivals_.pop_front();
  return first.get();
}

Arrival ReadAhead::read() {
  // A failure ends the input too.
  if (std::exchange(has_ended_, true)) return {};
  if (!held_) {
    Arrival& fresh = held_.emplace();
    fresh.damage = damage_in([&] { fresh.frame = reader_.read(); });
  }
  Arrival arrival{reader_.take_packets()};
  if (arrival.packets.empty()) {
    arrival = std::move(*held_);
    held_.reset();
  }
  has_ended_ = arrival.packets.empty() && !arrival.frame;
  return arrival;
}

}  // namespace nvc::cli
