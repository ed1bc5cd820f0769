#include "io/libav/clock.h"

#include <algorithm>
#include <cmath>

namespace nvc::libav {
namespace {

// Seconds. The first three are the ffmpeg command's.
constexpr double kBackJump = 0.1;
constexpr double kForwardJump = 10;
constexpr double kAbsurdJump = 30 * 3600;
constexpr double kStrayDistance = 0.25;
// Streams meet one jump within this time of each other, and one that runs on for a second has not met it.
constexpr double kJoinWindow = 3;
constexpr double kRunsOn = 1;

// The longest runs of stray times, in packets. One time in a transport stream serves many audio packets.
constexpr std::size_t kStrayPictures = 8;
constexpr std::size_t kStraySounds = 64;
constexpr std::size_t kMaxReorder = 16;

constexpr std::size_t kMaxAheadPackets = 4096;
constexpr std::size_t kMaxAheadBytes = std::size_t{16} << 20;

bool has_flag(const Arrival& arrival, int flag) { return (arrival.packet->flags & flag) != 0; }

}  // namespace

void Clock::Lane::advance(const Entry& entry) {
  if (entry.decoded) last = *entry.decoded + offset;
  if (entry.shown) {
    const double own_end = *entry.shown + offset + entry.duration;
    end = entry.reorder > 0 ? std::max(end.value_or(own_end), own_end) : own_end;
  } else if (end) {
    *end += entry.duration;
  }
}

Clock::Entry Clock::describe(Arrival arrival) {
  Entry entry{std::move(arrival)};
  const AVPacket* packet = entry.arrival.packet.get();
  if (packet == nullptr) return entry;
  const AVStream& stream = *context_.streams[packet->stream_index];
  const double tick = av_q2d(stream.time_base);
  entry.stream = stream.index;
  if (packet->pos >= 0) positions_[stream.index] = packet->pos;
  entry.position = positions_[stream.index];
  entry.video = stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO;
  // What an edit list hides has times that overlap those of what is played.
  entry.paces = (entry.video || stream.codecpar->codec_type == AVMEDIA_TYPE_AUDIO) && !is_cover(stream) &&
                !has_flag(entry.arrival, AV_PKT_FLAG_DISCARD);
  entry.reorder = stream.codecpar->video_delay;
  entry.duration = static_cast<double>(std::max<std::int64_t>(packet->duration, 0)) * tick;
  if (is_known(packet->dts)) entry.decoded = static_cast<double>(packet->dts) * tick;
  if (is_known(packet->pts)) {
    entry.shown = static_cast<double>(packet->pts) * tick;
  } else if (entry.decoded) {
    entry.shown = *entry.decoded + entry.reorder * entry.duration;
  }
  return entry;
}

Clock::Entry* Clock::at(std::size_t index) {
  while (ahead_.size() <= index) {
    if (ahead_.size() == kMaxAheadPackets || ahead_bytes_ > kMaxAheadBytes ||
        (!ahead_.empty() && !ahead_.back().arrival.packet))
      return nullptr;
    const Entry& entry = ahead_.emplace_back(describe(read_()));
    if (entry.arrival.packet) ahead_bytes_ += entry.arrival.packet->size;
  }
  return &ahead_[index];
}

std::vector<const Clock::Entry*> Clock::followers(std::size_t count) {
  std::vector<const Entry*> found;
  for (std::size_t index = 1; found.size() < count && at(index) != nullptr; ++index) {
    if (ahead_[index].stream == ahead_[0].stream && ahead_[index].paces) found.push_back(&ahead_[index]);
  }
  return found;
}

void Clock::restart() {
  ahead_.clear();
  ahead_bytes_ = 0;
  lanes_.clear();
}

Arrival Clock::next() {
  Entry& entry = *at(0);
  // The end stays, so that nothing is read past it.
  if (!entry.arrival.packet) return {nullptr, entry.arrival.damage};
  AVPacket& packet = *entry.arrival.packet;
  if (has_flag(entry.arrival, AV_PKT_FLAG_CORRUPT) && is_at_join(entry)) packet.flags &= ~AV_PKT_FLAG_CORRUPT;
  place(entry);
  const double shift =
      std::round(lanes_[entry.stream].offset / av_q2d(context_.streams[entry.stream]->time_base));
  for (std::int64_t* time : {&packet.pts, &packet.dts}) {
    const bool known = entry.shown && is_known(*time) && std::abs(shift) < static_cast<double>(kMaxTime);
    *time = known ? *time + static_cast<std::int64_t>(shift) : AV_NOPTS_VALUE;
  }
  ahead_bytes_ -= packet.size;
  Arrival arrival = std::move(entry.arrival);
  ahead_.pop_front();
  return arrival;
}

// A join breaks a transport stream's packet counters, and libav then marks whole packets around it as
// corrupt.
bool Clock::is_at_join(const Entry& entry) {
  if (!is_broadcast(context_)) return false;
  const auto is_key = [](const Entry* near) { return has_flag(near->arrival, AV_PKT_FLAG_KEY); };
  return !entry.video || std::ranges::any_of(followers(2), is_key);
}

void Clock::place(Entry& entry) {
  Lane& lane = lanes_.try_emplace(entry.stream, Lane{offset_}).first->second;
  if (entry.offset) {
    lane.offset = *entry.offset;
  } else if (entry.shown && is_left_behind(lane, entry)) {
    lane.offset = offset_;
  }
  if (!entry.paces) return;
  if (!entry.offset && entry.shown && lane.end) {
    if (strays_forward(lane, entry) || strays_back(lane, entry)) {
      entry.decoded = entry.shown = std::nullopt;
    } else if (jumps(lane, entry)) {
      join();
      lane.offset = offset_;
    }
  }
  lane.advance(entry);
  if (entry.shown) now_ = *entry.shown + lane.offset;
}

// A stream that was silent during a jump follows it later.
bool Clock::is_left_behind(const Lane& lane, const Entry& entry) {
  const double time = *entry.shown + lane.offset;
  if (lane.end && std::abs(time - *lane.end) <= kBackJump) return false;
  return std::abs(*entry.shown + offset_ - now_) < std::abs(time - now_) && !follows_unseen_jump(entry);
}

bool Clock::follows_unseen_jump(const Entry& entry) {
  for (std::size_t index = 1; index < kStraySounds && at(index) != nullptr; ++index) {
    const Entry& other = ahead_[index];
    if (other.paces && !other.offset && other.position < entry.position && lanes_.contains(other.stream) &&
        jumps(lanes_[other.stream], other))
      return true;
  }
  return false;
}

bool Clock::jumps(const Lane& lane, const Entry& entry) const {
  if (!entry.decoded || !lane.end) return false;
  const bool broadcast = is_broadcast(context_);
  const double time = *entry.decoded + lane.offset;
  // Other formats may have no decoding times but libav's guesses, and start anew only with a keyframe.
  if (time < lane.last - kBackJump)
    return broadcast || !entry.video || has_flag(entry.arrival, AV_PKT_FLAG_KEY);
  // A pause in one stream is no jump.
  return std::min(time - *lane.end, std::abs(time - now_)) > (broadcast ? kForwardJump : kAbsurdJump);
}

// Whether later packets come back to before it.
bool Clock::strays_forward(const Lane& lane, const Entry& entry) {
  if (*entry.shown + lane.offset - *lane.end <= kStrayDistance) return false;
  const std::size_t reordered = entry.reorder > 0 ? kMaxReorder : 0;
  const auto later = followers(reordered + (entry.video ? kStrayPictures : kStraySounds));
  for (std::size_t index = reordered; index < later.size(); ++index) {
    const std::optional<double> time = later[index]->shown;
    if (time && *time<*entry.shown&& * time + lane.offset> lane.last) return true;
  }
  return false;
}

// Whether later packets undo most of its step back.
bool Clock::strays_back(const Lane& lane, const Entry& entry) {
  if (!entry.decoded || *entry.decoded + lane.offset >= lane.last - kBackJump) return false;
  double expected = lane.last + entry.duration - lane.offset;
  const double step = expected - *entry.decoded;
  expected += entry.duration;
  for (const Entry* later : followers(entry.video ? kStrayPictures : kStraySounds)) {
    if (later->decoded && *later->decoded + lane.offset > lane.last &&
        std::abs(*later->decoded - expected) < step / 2)
      return true;
    expected += later->duration;
  }
  return false;
}

// In packets, as far as it matters: up to the next jump of the stream that has just jumped.
std::size_t Clock::new_part_length() {
  const Entry& first = ahead_[0];
  Lane lane;
  for (std::size_t index = 0;; ++index) {
    const Entry* entry = at(index);
    if (entry == nullptr) return index;
    if (entry->stream != first.stream || !entry->paces) continue;
    if (jumps(lane, *entry) || lane.last > *first.decoded + kJoinWindow) return index;
    lane.advance(*entry);
  }
}

std::pair<Clock::Entry*, double> Clock::find_start(int stream, std::size_t length) {
  const Lane& before = lanes_[stream];
  if (!before.end) return {};
  Lane lane = before;
  Entry* first = nullptr;
  const bool bounded = length < ahead_.size() && ahead_[length].position > ahead_[0].position;
  for (std::size_t index = 0; index < length; ++index) {
    Entry& entry = ahead_[index];
    if (entry.stream != stream || !entry.paces) continue;
    if (bounded && entry.position > ahead_[length].position) break;
    lane.offset = entry.offset.value_or(lane.offset);
    if (!entry.offset && jumps(lane, entry)) return {&entry, *lane.end};
    if (first == nullptr && entry.shown) first = &entry;
    lane.advance(entry);
  }
  return {*lane.end - *before.end > kRunsOn ? first : nullptr, *before.end};
}

// The new part follows as early as it can without any stream overlapping itself.
void Clock::join() {
  const std::size_t length = new_part_length();
  std::vector<Entry*> starts;
  double offset = -std::numeric_limits<double>::infinity();
  for (const auto& [stream, lane] : lanes_) {
    const auto [start, end] = find_start(stream, length);
    if (start == nullptr) continue;
    starts.push_back(start);
    offset = std::max(offset, end - *start->shown);
  }
  offset_ = offset;
  for (Entry* start : starts) start->offset = offset;
}

}  // namespace nvc::libav
