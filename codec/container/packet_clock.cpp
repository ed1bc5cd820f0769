#include "codec/container/packet_clock.h"

#include <algorithm>

#include "codec/common/damage.h"
#include "codec/decoder/decoder.h"

namespace nvc {

void PacketClock::start_gop(std::int64_t place, std::int64_t hidden_before) {
  inspect_ = make_packet_inspector(format_);
  is_lost_ = false;
  keyframe_ = next_place_ = place;
  waiting_.clear();
  // After a seek or damage, places can come again.
  hidden_.erase(std::ranges::lower_bound(hidden_, place), hidden_.end());
  unseen_.erase(unseen_.lower_bound(place), unseen_.end());
  if (hidden_before > place - number_of(place)) unseen_[place] = hidden_before - std::ssize(hidden_);
}

std::int64_t PacketClock::add(const Packet& packet, std::int64_t position, bool hidden,
                              std::int64_t hidden_before) {
  if (packet.keyframe) start_gop(position, hidden_before);
  FrameInfo frame;
  if (!inspect_ || damage_in([&] { frame = inspect_(packet); })) {
    is_lost_ = true;
    return time_;
  }
  time_ = frame.timestamp;
  const std::int64_t time = std::clamp(time_, -kMaxTime, kMaxTime);
  const std::int64_t place = keyframe_ + frame.index;
  if (hidden) hidden_.insert(std::ranges::lower_bound(hidden_, place), place);
  if (!hidden) latest_time_ = packet.keyframe ? time : std::max(latest_time_, time);
  waiting_[place] = time;
  for (; waiting_.contains(next_place_); waiting_.erase(next_place_++)) {
    if (on_frame_) on_frame_(number_of(next_place_), waiting_[next_place_], is_hidden(next_place_));
  }
  return time_;
}

bool PacketClock::is_hidden(std::int64_t place) const { return std::ranges::binary_search(hidden_, place); }

std::int64_t PacketClock::number_of(std::int64_t place) const {
  const auto after = unseen_.upper_bound(place);
  const std::int64_t unseen = after == unseen_.begin() ? 0 : std::prev(after)->second;
  return place - unseen - (std::ranges::lower_bound(hidden_, place) - hidden_.begin());
}

}  // namespace nvc
