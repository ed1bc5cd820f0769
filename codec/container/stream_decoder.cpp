#include "codec/container/stream_decoder.h"

#include "codec/common/damage.h"
#include "codec/container/stream_writer.h"

namespace nvc {
namespace {

// Knows when the packets of all frames before `end` have gone by, though they come out of order.
class Countdown {
 public:
  Countdown(const VideoFormat& format, std::int64_t end) : format_(format), end_(end) {}

  void add(const Packet& packet, std::int64_t number) {
    if (end_ == FrameRange().end) return;
    if (packet.keyframe) {
      inspect_ = make_packet_inspector(format_);
      missing_ = wanted_ = end_ - number;
    }
    FrameInfo frame;
    // After damage, only a keyframe can tell.
    if (inspect_ && damage_in([&] { frame = inspect_(packet); })) inspect_ = nullptr;
    if (!inspect_) return;
    if (frame.index < wanted_) --missing_;
    if (frame.index == wanted_) end_time_ = std::clamp(frame.timestamp, -kMaxTime, kMaxTime);
  }
  [[nodiscard]] bool is_done() const { return missing_ <= 0; }
  // The timestamp of frame `end`, once its packet has gone by too.
  [[nodiscard]] std::optional<std::int64_t> end_time() const { return end_time_; }

 private:
  const VideoFormat& format_;
  std::int64_t end_;
  std::function<FrameInfo(const Packet&)> inspect_;
  std::int64_t wanted_ = 0;  // of the frames from the last keyframe on
  std::int64_t missing_ = 1;
  std::optional<std::int64_t> end_time_;
};

class StreamDecoder {
 public:
  StreamDecoder(const Engine& engine, ContainerReader& reader, const FrameRange& range,
                const StreamSinks& sinks, const DecoderOptions& options)
      : reader_(reader),
        format_(reader.header().format),
        range_(range),
        countdown_(format_, range.end),
        sinks_(sinks),
        wants_audio_(sinks.on_audio && !reader.header().audio.empty()),
        audio_(reader.header().audio, format_.time_base),
        decoder_(
            engine, format_, [this](const Frame& frame, std::int64_t number) { show(frame, number); },
            [this](const Loss& loss) { report(loss); }, options) {
    reader.set_audio_sink(nullptr);
    if (wants_audio_) reader.set_audio_sink([this](TrackPacket packet) { hear(std::move(packet)); });
  }
  ~StreamDecoder() { reader_.set_audio_sink(nullptr); }
  StreamDecoder(const StreamDecoder&) = delete;
  StreamDecoder& operator=(const StreamDecoder&) = delete;

  std::int64_t run() {
    while (!countdown_.is_done()) {
      std::optional<Packet> packet = read();
      if (!packet) break;
      take(std::move(*packet), reader_.frames_passed() - 1);
    }
    const auto& end = reader_.end();
    if (!held_.empty()) decoder_.skip_to(reader_.frames_passed());
    pass_on_damage();
    decoder_.finish(end ? std::optional(end->frames) : std::nullopt);
    if (countdown_.is_done()) read_past_range();
    // Lost audio shows only at the next keyframe, which may lie past the range.
    if (!unreported_.empty() && !is_cancelled()) sinks_.on_loss({range_.first, range_.first, unreported_});
    return last_timestamp_ ? end_last_frame(*last_timestamp_) : 0;
  }

 private:
  [[nodiscard]] bool is_cancelled() const { return sinks_.is_cancelled && sinks_.is_cancelled(); }

  std::optional<Packet> read() {
    std::optional<Packet> packet;
    while (!is_cancelled()) {
      const auto damage = damage_in([&] { packet = reader_.read(); });
      if (!damage) break;
      if (damage_.empty()) damage_ = *damage;
    }
    if (packet) countdown_.add(*packet, reader_.frames_passed() - 1);
    return packet;
  }

  // The last frame's audio, and the frame whose time ends it, may follow its packet.
  void read_past_range() {
    bool has_audio = !wants_audio_;
    for (int count = 0; count <= kPacketsBetweenAudio && !(has_audio && countdown_.end_time()); ++count) {
      const std::optional<Packet> packet = read();
      if (!has_audio && !damage_.empty()) unreported_ = damage_;
      if (!packet || !damage_.empty()) return;
      has_audio = has_audio || packet->keyframe;
    }
  }

  // Plays its audio, and returns its duration.
  std::int64_t end_last_frame(std::int64_t start) {
    const auto& end = reader_.end();
    const auto next = frames_shown_ == range_.end ? countdown_.end_time() : std::nullopt;
    const bool is_last = end && end->frames == frames_shown_;
    const std::int64_t period =
        rescale_time(1, {format_.frame_rate.den, format_.frame_rate.num}, format_.time_base);
    audio_.take_before(start_time_);
    play(is_last ? audio_.take_all() : audio_.take_before(next.value_or(start + period)));
    return is_last ? end->last_duration : std::max<std::int64_t>(0, next.value_or(start) - start);
  }

  // Until the range starts, a later keyframe may make the packets so far needless.
  void take(Packet packet, std::int64_t number) {
    if (!has_started_ && packet.keyframe && number <= range_.first && range_.first > 0) {
      held_.clear();
      damage_.clear();
      audio_.take_all();
      decoder_.skip_to(number);
    }
    // In a damaged stream, numbers can fall again.
    has_started_ = has_started_ || number >= range_.first;
    if (!has_started_) {
      held_.emplace_back(std::move(packet), number);
      return;
    }
    for (auto& [held, held_number] : std::exchange(held_, {})) decoder_.send(std::move(held), held_number);
    pass_on_damage();
    decoder_.send(std::move(packet), number);
  }

  void pass_on_damage() {
    if (damage_.empty()) return;
    unreported_ = std::exchange(damage_, {});
    decoder_.note_damage(unreported_);
  }

  void show(const Frame& frame, std::int64_t number) {
    if (number < range_.first || number >= range_.end) return;
    const std::int64_t time = std::clamp(frame.timestamp, -kMaxTime, kMaxTime);
    if (!last_timestamp_ && range_.first > 0) start_time_ = time;
    audio_.take_before(start_time_);
    play(audio_.take_before(time));
    last_timestamp_ = time;
    frames_shown_ = number + 1;
    sinks_.on_frame(frame, number);
  }

  void hear(TrackPacket packet) {
    audio_.push(std::move(packet));
    if (!audio_.is_full()) return;
    std::vector<TrackPacket> all = audio_.take_all();
    if (reader_.frames_passed() >= range_.first) play(std::move(all));
  }

  void play(std::vector<TrackPacket> packets) const {
    for (TrackPacket& packet : packets) sinks_.on_audio(std::move(packet));
  }

  void report(Loss loss) {
    // A cancelled source looks cut short.
    if (loss.first >= range_.end || (!loss.end && is_cancelled())) return;
    unreported_.clear();
    loss.first = std::max(loss.first, range_.first);
    if (loss.end) loss.end = std::clamp(*loss.end, loss.first, range_.end);
    sinks_.on_loss(loss);
  }

  ContainerReader& reader_;
  const VideoFormat& format_;
  FrameRange range_;
  Countdown countdown_;
  const StreamSinks& sinks_;
  bool wants_audio_;
  TrackQueue audio_;
  bool has_started_ = false;
  std::vector<std::pair<Packet, std::int64_t>> held_;
  std::string damage_;  // since the last packet that the decoder got
  std::string unreported_;
  std::int64_t start_time_ = -kMaxTime;  // audio before it is dropped
  std::optional<std::int64_t> last_timestamp_;
  std::int64_t frames_shown_ = 0;  // counting those before the range, and lost ones
  RecoveringDecoder decoder_;
};

}  // namespace

std::int64_t decode_stream(const Engine& engine, ContainerReader& reader, const FrameRange& range,
                           const StreamSinks& sinks, const DecoderOptions& options) {
  return StreamDecoder(engine, reader, range, sinks, options).run();
}

}  // namespace nvc
