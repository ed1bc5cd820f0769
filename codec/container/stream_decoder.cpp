#include "codec/container/stream_decoder.h"

#include <fmt/core.h>

#include <utility>

#include "codec/common/damage.h"
#include "codec/container/ancestors.h"
#include "codec/container/container_layout.h"
#include "codec/container/track_spool.h"
#include "codec/container/trim.h"

namespace nvc {
namespace {

void refuse_past_end(const ContainerReader& reader, std::int64_t frame) {
  if (const auto& end = reader.end(); end && frame > 0 && frame >= end->shown_frames()) {
    throw Error(ErrorKind::kFailed,
                fmt::format("the stream has no frame {}; its last is {}", frame, end->shown_frames() - 1));
  }
}

}  // namespace

// Passes on the other tracks' packets that play during the range, whose times are known only as it is read.
class RangeTracks {
 public:
  RangeTracks(const ContainerReader& reader, const TrackSink& sink)
      : tracks_(reader.header().metadata.tracks),
        sink_(sink),
        span_{reader.header().format.time_base},
        spool_(tracks_, span_.time_base),
        latest_starts_(tracks_.size(), -kMaxTime) {
    for (const Track& track : tracks_) preroll_ = std::max(preroll_, preroll_of(track, span_.time_base));
  }

  void push(TrackPacket packet) {
    const std::int64_t start = spool_.start_of(packet);
    latest_starts_[packet.track] = std::max(latest_starts_[packet.track], start);
    if (start < span_.to) spool_.push(std::move(packet));
  }

  // The range starts no earlier.
  void discard_before(std::int64_t time) {
    spool_.pop_before(
        time - preroll_, [](const TrackPacket& /*packet*/) {}, true);
  }

  void set_start(std::int64_t time) { span_.from = time; }
  void set_end(std::int64_t time) { span_.to = time; }

  // With `whole`, a packet waits while the range might still end during it.
  void play_before(std::int64_t time, bool whole) {
    const auto play = [this](TrackPacket packet) {
      if (trim_packet(packet, tracks_[packet.track], span_, true)) sink_(std::move(packet));
    };
    spool_.pop_before(time, play, whole);
  }

  // Whether no packet of the range can follow a frame of this time. A stream that does not state its lag is
  // read until its audio has passed the range, and a while longer for the tracks that may be silent for long.
  [[nodiscard]] bool is_complete(std::int64_t video_time, const Interleaving* interleaving) const {
    constexpr std::int64_t kSparseLagSeconds = 30;
    const std::int64_t past = video_time - span_.to;
    if (interleaving && past >= interleaving->lag) return true;
    for (std::size_t track = 0; track < tracks_.size(); ++track) {
      if (latest_starts_[track] >= span_.to || container::holds_file(tracks_[track])) continue;
      if (interleaving || tracks_[track].kind == TrackKind::kAudio ||
          past < rescale_time(kSparseLagSeconds, {1, 1}, span_.time_base))
        return false;
    }
    return true;
  }

 private:
  const std::vector<Track>& tracks_;
  const TrackSink& sink_;
  TimeSpan span_;
  TrackSpool spool_;
  std::int64_t preroll_ = 0;
  std::vector<std::int64_t> latest_starts_;
};

class StreamDecoder::Impl {
 public:
  Impl(const Engine& engine, ContainerReader& reader, FrameRange range, StreamSinks sinks,
       const DecoderOptions& options)
      : reader_(reader),
        range_(std::move(range)),
        sinks_(std::move(sinks)),
        tracks_(reader, sinks_.on_track),
        clock_(reader.header().format,
               [this](std::int64_t number, std::int64_t time, bool hidden) { count(number, time, hidden); }),
        next_packet_(reader.frames_passed()),
        frames_(
            engine, reader.header().format, clock_,
            [this](const Frame& frame, std::int64_t number, bool concealed) {
              show(frame, number, concealed);
            },
            [this](const Loss& loss) { report(loss); }, options) {
    reader.set_track_sink(nullptr);
    if (sinks_.on_track)
      reader.set_track_sink([this](TrackPacket packet) { tracks_.push(std::move(packet)); });
  }
  ~Impl() { reader_.set_track_sink(nullptr); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  std::optional<std::int64_t> step() {
    if (std::optional<StreamPacket> packet = frames_read_ < range_.end ? read() : std::nullopt) {
      take(std::move(*packet));
      // A live source may keep its next packet for long, and a player must have its pictures meanwhile.
      if ((!last_time_ && !reader_.can_seek()) || (sinks_.is_starved && sinks_.is_starved()))
        frames_.decoder().flush();
      return std::nullopt;
    }
    const std::int64_t last_duration = finish();
    refuse_past_end(reader_, range_.first);
    return last_duration;
  }

 private:
  std::int64_t finish() {
    if (has_started_) release();
    is_sending_ = frames_read_ < range_.end;
    const bool at_end = reader_.has_read_end();
    if (at_end && reader_.frames_passed() == next_packet_) report_harmless_damage();
    if (!held_.empty()) frames_.decoder().skip_to(next_packet_);
    pass_on(std::exchange(damage_, {}));
    // A cancelled source looks cut short.
    is_cancelled() ? frames_.decoder().flush()
                   : frames_.decoder().finish(at_end ? std::optional(reader_.frames_passed()) : std::nullopt);
    return last_time_ ? end_last_frame(*last_time_) : 0;
  }

  [[nodiscard]] bool is_cancelled() const { return sinks_.is_cancelled && sinks_.is_cancelled(); }

  std::optional<StreamPacket> read() {
    std::optional<StreamPacket> packet;
    while (!is_cancelled()) {
      const auto damage = damage_in([&] { packet = reader_.read(); });
      if (!damage) break;
      if (damage_.empty()) damage_ = *damage;
    }
    if (packet) packet_time_ = clock_.add(*packet);
    return packet;
  }

  // The packets of this frame and all before it have been read.
  void count(std::int64_t number, std::int64_t time, bool hidden) {
    frames_read_ = number + (hidden ? 0 : 1);
    has_hidden_ = has_hidden_ || hidden;
    if (hidden && number == 0) starts_hidden_ = true;
    if (!hidden && number == range_.end && !next_time_) next_time_ = time;
    if (hidden && number != hidden_run_.first) hidden_run_ = {number, time};
  }

  // Whether any of these frames is.
  [[nodiscard]] bool is_wanted(std::int64_t first, std::int64_t end) const {
    const auto pick = std::ranges::lower_bound(range_.picks, first);
    return first < range_.end && end > range_.first &&
           (range_.picks.empty() || (pick != range_.picks.end() && *pick < end));
  }

  // Packets are held until it is known which of them are needed. Before the range, a later keyframe may make
  // them all needless.
  void take(StreamPacket packet) {
    const std::int64_t number = packet.number - packet.hidden_before;
    if (!has_started_ && packet.keyframe && number <= range_.first && range_.first > 0) {
      held_.clear();
      held_damage_.clear();
      damage_.clear();
      if (!packet.hidden) tracks_.discard_before(std::clamp(packet_time_, -kMaxTime, kMaxTime));
      frames_.decoder().skip_to(packet.number);
    }
    if (packet.keyframe) release();
    if (std::exchange(next_packet_, packet.number + 1) == packet.number) report_harmless_damage();
    if (!damage_.empty()) held_damage_[held_.size()] = std::exchange(damage_, {});
    held_.push_back(std::move(packet));
    // In a damaged stream, numbers can fall again.
    has_started_ = has_started_ || number >= range_.first || frames_read_ > range_.first;
    const bool is_known = range_.picks.empty() && frames_read_ > range_.first;
    if (has_started_ && (is_known || !held_damage_.empty() || !held_.front().keyframe)) release();
  }

  // After damage all is decoded, so that a lost frame is concealed as it is in the whole stream.
  void release() {
    const auto is_root = [this](std::int64_t number) { return is_wanted(number, number + 1); };
    const std::vector<bool> needed =
        held_damage_.empty() && damage_.empty()
            ? needed_packets(reader_.header().format, held_, is_root, range_.picks.empty())
            : std::vector(held_.size(), true);
    for (std::size_t i = 0; i < held_.size(); ++i) {
      if (held_damage_.contains(i)) pass_on(held_damage_[i]);
      needed[i] ? frames_.decoder().send(held_[i], held_[i].number)
                : frames_.decoder().pass(held_[i], held_[i].number);
    }
    held_.clear();
    held_damage_.clear();
  }

  void pass_on(const std::string& damage) {
    if (damage.empty()) return;
    frames_.decoder().note_damage(damage, reader_.bytes_skipped() - bytes_noted_);
    bytes_noted_ = reader_.bytes_skipped();
  }

  void report_harmless_damage() {
    const std::int64_t number = std::clamp(frames_read_, range_.first, range_.end);
    if (!damage_.empty() && !is_cancelled()) sinks_.on_loss({number, number, damage_});
    damage_.clear();
  }

  // The frame whose time ends the range, and the other tracks' packets, may follow its last packet.
  void read_past_range() {
    const std::optional<StreamEnd> end = reader_.end();
    const Interleaving* interleaving = end && end->interleaving ? &*end->interleaving : nullptr;
    const bool wants_tracks = sinks_.on_track && !reader_.header().metadata.tracks.empty();
    // Damage here matters only if it hit no frame, and so perhaps the range's sound.
    const auto read_on = [&] {
      const std::int64_t expected = reader_.frames_passed();
      const std::optional<StreamPacket> packet = read();
      const bool hit_no_frame =
          packet ? packet->number == expected : reader_.has_read_end() && reader_.frames_passed() == expected;
      if (wants_tracks && hit_no_frame) report_harmless_damage();
      damage_.clear();
      return packet.has_value();
    };
    while (frames_read_ <= range_.end && read_on()) {
    }
    if (!wants_tracks) return;
    tracks_.set_end(next_time_.value_or(clock_.latest_time()));
    while (!tracks_.is_complete(clock_.latest_time(), interleaving) && read_on()) {
    }
  }

  // Plays the rest of the other tracks, and returns the last frame's duration.
  std::int64_t end_last_frame(std::int64_t start) {
    if (frames_read_ >= range_.end) read_past_range();
    if (frames_shown_ != range_.end) next_time_.reset();
    const bool is_last = reader_.has_read_end() && reader_.end()->shown_frames() == frames_shown_;
    const bool is_cut = is_last && hidden_run_.first == frames_shown_;
    std::int64_t duration = next_time_.value_or(is_cut ? hidden_run_.second : start) - start;
    if (is_last && reader_.end()->last_duration > 0)
      duration = std::min(reader_.end()->last_duration, kMaxTime);
    // The other tracks may outlast a whole stream's frames.
    const std::int64_t end = start + (duration > 0 ? duration : frame_period(reader_.header().format));
    tracks_.set_end(is_last && !is_cut ? kMaxTime : end);
    tracks_.play_before(kMaxTime + 1, false);
    return std::max<std::int64_t>(0, duration);
  }

  void show(const Frame& frame, std::int64_t number, bool concealed) {
    const std::int64_t time = std::clamp(frame.timestamp, -kMaxTime, kMaxTime);
    // After a lost packet the clock waits for a keyframe, but the decoder goes on.
    if (number >= frames_read_ && is_sending_) count(number, time, false);
    if (!is_wanted(number, number + 1)) return;
    if (!last_time_ && (range_.first > 0 || starts_hidden_)) tracks_.set_start(time);
    tracks_.play_before(time, range_.end != FrameRange().end || has_hidden_);
    last_time_ = time;
    frames_shown_ = number + 1;
    sinks_.on_frame(frame, number, concealed);
  }

  void report(Loss loss) {
    if (loss.first >= range_.end || (loss.first < range_.first && loss.end && *loss.end <= range_.first))
      return;
    if (loss.end && *loss.end > loss.first && !is_wanted(loss.first, *loss.end)) return;
    loss.first = std::max(loss.first, range_.first);
    if (loss.end) loss.end = std::clamp(*loss.end, loss.first, range_.end);
    sinks_.on_loss(loss);
  }

  ContainerReader& reader_;
  FrameRange range_;
  StreamSinks sinks_;
  RangeTracks tracks_;
  PacketClock clock_;
  std::int64_t next_packet_;
  std::int64_t packet_time_ = 0;
  std::int64_t frames_read_ = 0;  // both count those before the range too
  std::int64_t frames_shown_ = 0;
  std::optional<std::int64_t> last_time_;
  std::optional<std::int64_t> next_time_;                    // of the frame after the range
  std::pair<std::int64_t, std::int64_t> hidden_run_{-1, 0};  // the latest: the frames before it, and its time
  bool has_hidden_ = false;
  bool starts_hidden_ = false;
  bool has_started_ = false;
  bool is_sending_ = true;  // until the range is complete
  std::int64_t bytes_noted_ = 0;
  std::vector<StreamPacket> held_;
  std::map<std::size_t, std::string> held_damage_;  // by the held packet that it came before
  std::string damage_;                              // since the last packet
  ShownFrames frames_;
};

StreamDecoder::StreamDecoder(const Engine& engine, ContainerReader& reader, FrameRange range,
                             StreamSinks sinks, const DecoderOptions& options) {
  refuse_past_end(reader, range.first);
  reader.seek(range.first, sinks.on_track && !reader.header().metadata.tracks.empty());
  if (const std::string damage = reader.take_damage(); !damage.empty())
    sinks.on_loss({range.first, range.first, damage});
  impl_ = std::make_unique<Impl>(engine, reader, std::move(range), std::move(sinks), options);
}

StreamDecoder::~StreamDecoder() = default;

std::optional<std::int64_t> StreamDecoder::step() { return impl_->step(); }

std::int64_t decode_stream(const Engine& engine, ContainerReader& reader, const FrameRange& range,
                           const StreamSinks& sinks, const DecoderOptions& options) {
  for (StreamDecoder decoder(engine, reader, range, sinks, options);;) {
    if (const auto last_duration = decoder.step()) return *last_duration;
  }
}

}  // namespace nvc
