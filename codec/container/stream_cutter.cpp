#include "codec/container/stream_cutter.h"

#include <algorithm>

#include "codec/container/packet_clock.h"
#include "codec/container/trim.h"
#include "codec/decoder/decoder.h"
#include "kernels/runtime/error.h"

namespace nvc {
namespace {

class StreamCutter {
 public:
  StreamCutter(ContainerReader& reader, const FrameMark& first, const FrameMark& end,
               const TrackSink& on_track)
      : reader_(reader), first_(first), end_(end), clock_(reader.header().format) {
    const TimeSpan span{reader.header().format.time_base, first.number > 0 ? first.time : -kMaxTime,
                        end.time};
    reader.seek(first.number, true);
    reader.set_track_sink([&, span](TrackPacket packet) {
      if (trim_packet(packet, reader.header().metadata.tracks[packet.track], span, true))
        on_track(std::move(packet));
    });
  }
  ~StreamCutter() { reader_.set_track_sink(nullptr); }
  StreamCutter(const StreamCutter&) = delete;
  StreamCutter& operator=(const StreamCutter&) = delete;

  // Returns the last frame's time.
  std::int64_t copy_frames(const std::function<void(const Packet&, bool)>& on_packet) {
    std::optional<StreamPacket> packet = read_past_damage(reader_);
    while (packet && packet->number < first_.keyframe) packet = read_past_damage(reader_);
    std::function<FrameInfo(const Packet&)> inspect;
    std::int64_t keyframe = 0;
    std::int64_t last_time = first_.time;
    // The last mini-GOP stays whole.
    for (std::int64_t left = end_.number - first_.number;; packet = reader_.read()) {
      if (!packet || (!inspect && !packet->keyframe))
        throw Error(ErrorKind::kDamaged, "frames of the range are lost");
      if (packet->keyframe) {
        inspect = make_packet_inspector(reader_.header().format);
        keyframe = packet->number;
      }
      const FrameInfo frame = inspect(*packet);
      const std::int64_t place = keyframe + frame.index;
      const bool hidden = packet->hidden || place < first_.place || place >= end_.place;
      on_packet(*packet, hidden);
      clock_.add(*packet);
      if (!hidden) last_time = std::max(last_time, std::min(frame.timestamp, kMaxTime));
      left -= hidden ? 0 : 1;
      if (left <= 0 && !clock_.has_gap()) return last_time;
    }
  }

  // They may lie behind their frames. A stream that does not say how far is read for a while.
  void copy_rest_of_tracks() {
    constexpr std::int64_t kUsualLagSeconds = 30;
    const StreamHeader& header = reader_.header();
    if (header.metadata.tracks.empty() && end_.time != kMaxTime) return;
    const Interleaving usual{0, rescale_time(kUsualLagSeconds, {1, 1}, header.format.time_base)};
    const std::int64_t lag = reader_.end().value_or(StreamEnd{}).interleaving.value_or(usual).lag;
    while (clock_.latest_time() - end_.time <= lag) {
      // Without its end record the stream is known to be cut short.
      const std::optional<StreamPacket> packet = reader_.end() ? reader_.read() : read_past_damage(reader_);
      if (!packet) return;
      clock_.add(*packet);
    }
  }

 private:
  ContainerReader& reader_;
  FrameMark first_;
  FrameMark end_;
  PacketClock clock_;
};

}  // namespace

FrameMark find_frame(FrameIndex& index, std::int64_t number, std::int64_t time) {
  if (time > -kMaxTime) {
    if (const auto before = index.at_time(time - 1); before && before->timestamp < time)
      number = std::max(number, before->number + 1);
  }
  if (const auto frame = index.from_number(number))
    return {number, frame->timestamp, frame->place, frame->keyframe};
  const auto last = index.at_number(number);
  return {.number = last ? last->number + 1 : 0};
}

std::int64_t cut_stream(ContainerReader& reader, const FrameMark& first, const FrameMark& end,
                        const std::function<void(const Packet&, bool hidden)>& on_packet,
                        const TrackSink& on_track) {
  StreamCutter cutter(reader, first, end, on_track);
  const std::int64_t last_time = cutter.copy_frames(on_packet);
  cutter.copy_rest_of_tracks();
  return end.time == kMaxTime ? reader.end().value_or(StreamEnd{}).last_duration
                              : std::max<std::int64_t>(end.time - last_time, 0);
}

}  // namespace nvc
