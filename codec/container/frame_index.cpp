#include "codec/container/frame_index.h"

#include <algorithm>

#include "codec/common/damage.h"
#include "codec/container/packet_clock.h"
#include "codec/decoder/decoder.h"

namespace nvc {
namespace {

std::int64_t first_number(const KeyframeEntry& entry) { return entry.frame - entry.hidden_before; }

// The frames of one GOP, as far as their packets can be read.
class GopTimes {
 public:
  GopTimes(const VideoFormat& format, const StreamPacket& keyframe)
      : inspect_(make_packet_inspector(format)),
        keyframe_(keyframe.number),
        origin_(keyframe.number - keyframe.hidden_before) {}

  void add(const StreamPacket& packet) {
    FrameInfo frame;
    if (!damage_in([&] { frame = inspect_(packet); }))
      frames_[frame.index] = {std::clamp(frame.timestamp, -kMaxTime, kMaxTime), packet.hidden};
  }

  void append_to(std::vector<FramePosition>& shown) const {
    std::int64_t origin = origin_;
    for (const auto& [index, frame] : frames_) {
      origin -= frame.hidden ? 1 : 0;
      if (frame.hidden || (!shown.empty() && origin + index <= shown.back().number)) continue;
      shown.push_back(
          {origin + index, frame.time, 0, keyframe_, frames_.begin()->second.time, keyframe_ + index});
    }
  }

 private:
  struct Entry {
    std::int64_t time;
    bool hidden;
  };

  std::function<FrameInfo(const Packet&)> inspect_;
  std::int64_t keyframe_;
  std::int64_t origin_;
  std::map<std::int64_t, Entry> frames_;  // by index
};

}  // namespace

std::optional<StreamPacket> read_past_damage(ContainerReader& reader) {
  std::optional<StreamPacket> packet;
  while (damage_in([&] { packet = reader.read(); })) {
  }
  return packet;
}

FrameIndex::FrameIndex(ContainerReader& reader) : reader_(reader), entries_(1) {
  if (!reader_.end()) return;
  for (const KeyframeEntry& entry : reader_.end()->index) {
    // Seeking goes to the last of the keyframes that have equally many shown frames before them.
    if (first_number(entry) > first_number(entries_.back())) entries_.push_back(entry);
  }
}

void FrameIndex::go_to(std::size_t entry) { reader_.seek(first_number(entries_[entry])); }

std::int64_t FrameIndex::time_of(std::size_t entry) {
  go_to(entry);
  std::optional<StreamPacket> packet = read_past_damage(reader_);
  while (packet && !packet->keyframe) packet = read_past_damage(reader_);
  return packet ? PacketClock(reader_.header().format).add(*packet) : INT64_MAX;
}

const FrameIndex::Span& FrameIndex::span_of(std::size_t entry) {
  if (const auto found = spans_.find(entry); found != spans_.end()) return found->second;
  const std::int64_t end = entry + 1 < entries_.size() ? entries_[entry + 1].frame : INT64_MAX;
  Span span;
  std::optional<GopTimes> gop;
  go_to(entry);
  for (auto packet = read_past_damage(reader_); packet && !(packet->keyframe && packet->number >= end);
       packet = read_past_damage(reader_)) {
    if (packet->keyframe && gop) gop->append_to(span);
    if (packet->keyframe) gop.emplace(reader_.header().format, *packet);
    if (gop) gop->add(*packet);
  }
  if (gop) gop->append_to(span);
  return spans_[entry] = std::move(span);
}

FramePosition FrameIndex::with_duration(std::size_t entry, std::size_t offset) {
  FramePosition frame = span_of(entry)[offset++];
  for (; entry < entries_.size() && offset == span_of(entry).size(); ++entry) offset = 0;
  if (entry < entries_.size()) {
    frame.duration = span_of(entry)[offset].timestamp - frame.timestamp;
  } else if (reader_.end()) {
    frame.duration = std::min(reader_.end()->last_duration, kMaxTime);
  }
  if (frame.duration <= 0) frame.duration = frame_period(reader_.header().format);
  return frame;
}

// No span after `entry` can hold the frame.
std::optional<FramePosition> FrameIndex::find(std::size_t entry, std::int64_t FramePosition::*key,
                                              std::int64_t value) {
  for (std::size_t count = entry + 1; count > 0; --count) {
    const Span& span = span_of(count - 1);
    const auto after = std::ranges::upper_bound(span, value, {}, key);
    if (after != span.begin()) return with_duration(count - 1, after - span.begin() - 1);
  }
  for (entry = 0; entry < entries_.size(); ++entry) {
    if (!span_of(entry).empty()) return with_duration(entry, 0);
  }
  return std::nullopt;
}

std::size_t FrameIndex::entry_of(std::int64_t number) const {
  return std::ranges::upper_bound(entries_.begin() + 1, entries_.end(), number, {}, first_number) -
         entries_.begin() - 1;
}

std::optional<FramePosition> FrameIndex::at_number(std::int64_t number) {
  return find(entry_of(number), &FramePosition::number, number);
}

std::optional<FramePosition> FrameIndex::from_number(std::int64_t number) {
  for (std::size_t entry = entry_of(number); entry < entries_.size(); ++entry) {
    const Span& span = span_of(entry);
    const auto found = std::ranges::lower_bound(span, number, {}, &FramePosition::number);
    if (found != span.end()) return with_duration(entry, found - span.begin());
  }
  return std::nullopt;
}

std::optional<FramePosition> FrameIndex::at_time(std::int64_t timestamp) {
  std::size_t low = 0;
  for (std::size_t high = entries_.size(); high - low > 1;) {
    const std::size_t middle = (low + high) / 2;
    (time_of(middle) <= timestamp ? low : high) = middle;
  }
  return find(low, &FramePosition::timestamp, timestamp);
}

}  // namespace nvc
