#include "codec/decoder/output_queue.h"

#include <algorithm>
#include <cstring>

namespace nvc {

OutputQueue::OutputQueue(Device& device, const VideoFormat& format, NumberedFrameSink on_frame,
                         LossSink on_loss, const DecoderOptions& options)
    : device_(device),
      format_(format),
      on_frame_(std::move(on_frame)),
      on_loss_(std::move(on_loss)),
      options_(options) {}

void OutputQueue::note_damage(const std::string& cause) {
  if (cause_.empty()) cause_ = cause;
}

void OutputQueue::report(std::optional<std::int64_t> end) {
  note_damage("packets are missing");
  on_loss_({next_, end, std::exchange(cause_, {})});
}

void OutputQueue::start_keyframe(std::int64_t index) {
  deliver(INT64_MAX);
  // After a long run of missing packets, frames may have been counted too far.
  lost_.erase(lost_.lower_bound(index), lost_.end());
  if (index < next_)
    note_damage("a keyframe's number falls back, so the frames that it repeats are left out");
}

void OutputQueue::add(std::int64_t index, Frame frame) {
  if (index >= next_) waiting_[index] = std::move(frame);
}

void OutputQueue::deliver(std::int64_t settled) {
  while (!waiting_.empty() && waiting_.begin()->first <= std::max(next_, settled)) {
    const auto entry = waiting_.extract(waiting_.begin());
    if (entry.key() > next_) {
      report(entry.key());
      conceal(entry.key(), entry.mapped().timestamp);
    }
    next_ = entry.key() + 1;
    lost_.erase(lost_.begin(), lost_.lower_bound(next_));
    if (!entry.mapped().samples) continue;
    if (options_.conceal) last_good_ = entry.mapped();
    on_frame_(entry.mapped(), entry.key());
  }
}

void OutputQueue::clear_damage_before(std::int64_t end) {
  if (!cause_.empty() && next_ == end && waiting_.empty()) report(next_);
}

void OutputQueue::finish(std::int64_t frames, bool is_exact, const std::string& cut) {
  const bool had_gaps = !waiting_.empty();
  note_damage(cut);
  deliver(INT64_MAX);
  if (!had_gaps || !is_exact || frames > next_) note_damage(cut);
  if (cause_.empty() && frames <= next_) return;
  frames = std::max(frames, next_);
  report(is_exact ? std::optional(frames) : std::nullopt);
  conceal(frames, std::nullopt);
  next_ = frames;
}

// Rising times, from the frame before the run to the one after it.
std::vector<OutputQueue::Mark> OutputQueue::known_times(std::int64_t end,
                                                        std::optional<std::int64_t> end_time) const {
  std::vector<Mark> marks;
  if (last_good_.samples) {
    marks.push_back({next_ - 1, last_good_.timestamp});
    for (const auto& [index, timestamp] : lost_) {
      if (index >= next_ && index < end && timestamp - marks.back().timestamp >= index - marks.back().index &&
          (!end_time || WideTime{*end_time} - timestamp >= end - index))
        marks.push_back({index, timestamp});
    }
  } else if (end_time) {
    // The packets' times count from the lost keyframe's. Streams seldom start before 0.
    const WideTime start = *end_time - nominal_ticks(format_, end - next_);
    marks.push_back({next_, *end_time >= end - next_ ? std::max<WideTime>(start, 0) : start});
  } else {
    marks.push_back({next_, nominal_ticks(format_, next_)});
  }
  const Mark last = marks.back();
  marks.push_back({end, end_time ? *end_time : last.timestamp + nominal_ticks(format_, end - last.index)});
  return marks;
}

void OutputQueue::conceal(std::int64_t end, std::optional<std::int64_t> end_time) {
  const std::int64_t count = options_.conceal ? std::min(end - next_, concealable_) : 0;
  if (count == 0) return;
  concealable_ -= count;
  const std::vector<Mark> marks = known_times(end, end_time);
  Frame frame = last_good_.samples ? last_good_ : black_frame();
  auto after = marks.begin() + 1;
  for (std::int64_t index = next_; index < next_ + count; ++index) {
    if (after->index == index) ++after;
    const Mark& before = after[-1];
    const WideTime frames = after->index - before.index;
    const WideTime ticks = std::min<WideTime>(after->timestamp - before.timestamp, INT64_MAX);
    frame.timestamp =
        static_cast<std::int64_t>(before.timestamp + (ticks * (index - before.index) + frames / 2) / frames);
    on_frame_(frame, index);
  }
}

Frame OutputQueue::black_frame() const {
  const FrameLayout& layout = format_.layout;
  Frame frame = Frame::allocate(layout);
  const int black = format_.color.range == ColorRange::kFull || layout.chroma == ChromaFormat::kRgb ? 0 : 16;
  for (int plane = 0; plane < layout.planes(); ++plane) {
    const int level = (layout.is_chroma(plane) ? 128 : black) << (layout.bit_depth - 8);
    const auto value = static_cast<std::uint16_t>(layout.is_alpha(plane) ? layout.max_value() : level);
    for (std::size_t at = 0; at < layout.plane_bytes(plane); at += layout.sample_bytes())
      std::memcpy(frame.plane(plane) + at, &value, layout.sample_bytes());
  }
  if (options_.keep_on_device) {
    frame.device_samples = device_.allocate(layout.bytes()).owner();
    const std::unique_ptr<Queue> queue = device_.make_queue();
    queue->copy(frame.device_samples.get(), frame.data(), layout.bytes());
    queue->wait();
  }
  return frame;
}

}  // namespace nvc
