#include "codec/syntax/frame_order.h"

#include "kernels/runtime/error.h"

namespace nvc {
namespace {

// Timestamps wrap round, so that no stream can overflow them.
using Wide = __int128;

std::int64_t wrapped(Wide value) { return static_cast<std::int64_t>(value); }

void require(bool holds, const char* fault) {
  if (!holds) throw Error(ErrorKind::kDamaged, fault);
}

}  // namespace

FrameOrder::FrameOrder(const VideoFormat& format)
    : period_numerator_(std::int64_t{format.frame_rate.den} * format.time_base.den),
      period_denominator_(std::int64_t{format.frame_rate.num} * format.time_base.num) {}

int FrameOrder::usual_distance() const {
  return has_gap() ? static_cast<int>(ahead_.back().index - last_whole_.index) / 2 : 1;
}

std::int64_t FrameOrder::predict_timestamp(FrameKind kind, int distance) const {
  if (kind == FrameKind::kIntra) return 0;
  const Wide ticks = has_gap() ? Wide{ahead_.back().timestamp} - last_whole_.timestamp : period_numerator_;
  const Wide frames = has_gap() ? ahead_.back().index - last_whole_.index : period_denominator_;
  return wrapped(last_whole_.timestamp + (ticks * distance + frames / 2) / frames);
}

std::int64_t FrameOrder::resolve(SecondReference second) const {
  if (anchor_.past < 0 || second == SecondReference::kItself) return anchor_.index;
  return second == SecondReference::kItsPast ? anchor_.past : anchor_.future;
}

FrameHeader FrameOrder::describe(const PlannedFrame& frame, std::int64_t timestamp) const {
  const int distance = static_cast<int>(frame.index - last_whole_.index);
  FrameHeader header{.kind = frame.kind,
                     .distance = distance == usual_distance() ? 0 : distance,
                     .timestamp_offset = wrapped(Wide{timestamp} - predict_timestamp(frame.kind, distance))};
  if (frame.kind != FrameKind::kPredicted || frame.references < 2) return header;
  // The cheapest spelling is tried last.
  for (const auto second :
       {SecondReference::kItself, SecondReference::kItsPast, SecondReference::kItsSecond}) {
    if (resolve(second) == frame.future) header.second = second;
  }
  return header;
}

FramePlace FrameOrder::advance(const FrameHeader& header) {
  const bool intra = header.kind == FrameKind::kIntra;
  require(intra || whole_frames() > 0, "the stream does not start with a keyframe");
  require((header.kind == FrameKind::kBidirectional) == has_gap(),
          "its kind does not fit the frames before it");
  const int distance = header.distance == 0 ? usual_distance() : header.distance;
  FramePlace place{.index = last_whole_.index + distance};
  require(intra ? distance == 1 : !has_gap() || place.index < ahead_.back().index,
          "its place does not fit the frames before it");
  place.timestamp = wrapped(Wide{predict_timestamp(header.kind, distance)} + header.timestamp_offset);
  if (!intra) {
    place.past = last_whole_.index;
    place.future = has_gap() ? ahead_.back().index : header.second ? resolve(*header.second) : place.past;
  }
  if (!has_gap()) anchor_ = place;
  ahead_.push_back({place.index, place.timestamp});
  for (; has_gap() && ahead_.back().index == whole_frames(); ahead_.pop_back()) last_whole_ = ahead_.back();
  place.whole_frames = whole_frames();
  return place;
}

}  // namespace nvc
