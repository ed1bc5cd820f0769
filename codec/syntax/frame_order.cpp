#include "codec/syntax/frame_order.h"

#include "kernels/runtime/error.h"

namespace nvc {
namespace {

std::int64_t wrapped(WideTime value) { return static_cast<std::int64_t>(value); }

void require_place(bool holds, const char* fault = "its place does not fit the frames before it") {
  if (!holds) throw Error(ErrorKind::kDamaged, fault);
}

}  // namespace

WideTime nominal_ticks(const VideoFormat& format, std::int64_t frames) {
  const WideTime ticks = WideTime{format.frame_rate.den} * format.time_base.den;
  const WideTime divisor = WideTime{format.frame_rate.num} * format.time_base.num;
  return (ticks * frames + divisor / 2) / divisor;
}

int FrameOrder::usual_distance() const {
  return has_gap() ? static_cast<int>(ahead_.back().index - last_settled_.index) / 2 : 1;
}

// The inter frame at this distance from the last settled one.
FrameOrder::Mark FrameOrder::predict(std::int64_t distance) const {
  const auto [index, timestamp] = last_settled_;
  if (!has_gap()) return {index + distance, wrapped(timestamp + nominal_ticks(format_, distance))};
  const WideTime ticks = WideTime{ahead_.back().timestamp} - timestamp;
  const WideTime frames = ahead_.back().index - index;
  return {index + distance, wrapped(timestamp + (ticks * distance + frames / 2) / frames)};
}

// To the first frame, from `from` on, that has this picture order count.
int FrameOrder::frames_until(int order, std::int64_t from) const {
  return static_cast<int>((order + order_origin_ - from) & (kOrderModulus - 1));
}

FrameHeader FrameOrder::describe(FrameKind kind, std::int64_t index, std::optional<std::int64_t> second,
                                 std::int64_t timestamp) const {
  FrameHeader header{
      .kind = kind, .timestamp_offset = timestamp, .order = static_cast<int>(index % kOrderModulus)};
  if (kind == FrameKind::kIntra) return header;
  const auto distance = static_cast<int>(index - last_settled_.index);
  header.timestamp_offset = wrapped(WideTime{timestamp} - predict(distance).timestamp);
  if (second) {
    header.second = static_cast<int>(last_settled_.index - *second);
  } else if (kind == FrameKind::kPredicted) {
    header.distance = distance;
  }
  return header;
}

std::int64_t FrameOrder::second_reference(const FrameHeader& header) const {
  const int second = header.second.value_or(0);
  if (header.version > 1) return last_settled_.index - second;
  if (!header.second || anchor_.l0 < 0 || second == 2) return anchor_.index;
  return second == 1 ? anchor_.l0 : anchor_.l1;
}

// Joined streams restart their picture order count, so a jump in it means lost frames only if the time
// agrees.
std::int64_t FrameOrder::keyframe_index(const FrameHeader& header) const {
  if (header.version == 1 || !keyframe_) return end();
  const int lost = frames_until(header.order, end());
  const WideTime elapsed = WideTime{header.timestamp_offset} - latest().timestamp;
  return elapsed > nominal_ticks(format_, lost) && elapsed < nominal_ticks(format_, lost + 2) ? end() + lost
                                                                                              : end();
}

bool FrameOrder::is_on_time(const FrameHeader& keyframe, std::int64_t index) const {
  // The count alone cannot tell a whole turn of it from none.
  const int slack = frames_until(keyframe.order, index) == 0 ? kOrderModulus / 2 : 1;
  return keyframe_ && WideTime{keyframe.timestamp_offset} - keyframe_time_ <
                          nominal_ticks(format_, index - *keyframe_ + slack);
}

void FrameOrder::restart_at(std::int64_t index) {
  keyframe_.reset();
  ahead_.clear();
  last_settled_ = {index - 1, 0};
}

// Passes over what is missing before a P frame's L0 reference.
void FrameOrder::catch_up_with_anchor(const FrameHeader& header) {
  require_place(!keyframe_ || frames_until(header.order, anchor_.index) != 0 ||
                header.distance == kMaxFrameDistance);
  last_settled_ = latest();
  ahead_.clear();
  last_settled_ = predict(frames_until(header.order - maximum(header.distance, 1), last_settled_.index));
}

// Bisects the mini-GOP down to a B frame, with stand-ins for the frames that are missing on the way.
void FrameOrder::catch_up_with_b_frame(const FrameHeader& header) {
  const std::int64_t index = last_settled_.index + frames_until(header.order, last_settled_.index);
  while (true) {
    require_place(has_gap() && index != last_settled_.index && index != ahead_.back().index);
    if (index > ahead_.back().index) {
      last_settled_ = ahead_.back();
      ahead_.pop_back();
    } else if (index == last_settled_.index + usual_distance()) {
      return;
    } else {
      ahead_.push_back(predict(usual_distance()));
    }
  }
}

FramePlace FrameOrder::place_keyframe(const FrameHeader& header) {
  const std::int64_t index = keyframe_index(header);
  restart_at(index);
  keyframe_ = index;
  keyframe_time_ = header.timestamp_offset;
  order_origin_ = index - header.order;
  return {index, header.timestamp_offset};
}

FramePlace FrameOrder::place_inter_frame(const FrameHeader& header) {
  const bool is_anchor = header.kind == FrameKind::kPredicted;
  if (header.version > 1) is_anchor ? catch_up_with_anchor(header) : catch_up_with_b_frame(header);
  require_place(header.version > 1 || keyframe_, "the stream does not start with a keyframe");
  require_place(is_anchor != has_gap(), "its kind does not fit the frames before it");
  const Mark mark = predict(header.distance == 0 ? usual_distance() : header.distance);
  require_place(is_anchor || mark.index < ahead_.back().index);
  return {.index = mark.index,
          .timestamp = wrapped(WideTime{mark.timestamp} + header.timestamp_offset),
          .l0 = last_settled_.index,
          .l1 = is_anchor ? second_reference(header) : ahead_.back().index,
          .age = mark.index - keyframe_.value_or(0)};
}

FramePlace FrameOrder::advance(const CodedFrame& frame) {
  const FrameHeader& header = frame.header;
  FrameOrder next = *this;
  FramePlace place = frame.is_intra() ? next.place_keyframe(header) : next.place_inter_frame(header);
  if (header.long_term > 0) {
    require_place(header.long_term <= place.age);
    place.long_term = place.index - header.long_term;
  }
  place.kept_in = header.kept_in.value_or(-1);
  place.halved = frame.is_intra() ? header.halves : anchor_.halved;
  if (!next.has_gap()) next.anchor_ = place;
  next.ahead_.push_back({place.index, place.timestamp});
  for (; next.has_gap() && next.ahead_.back().index == next.last_settled_.index + 1; next.ahead_.pop_back())
    next.last_settled_ = next.ahead_.back();
  place.settled = next.last_settled_.index + 1;
  *this = std::move(next);
  return place;
}

}  // namespace nvc
