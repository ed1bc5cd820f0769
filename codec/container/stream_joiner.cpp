#include "codec/container/stream_joiner.h"

#include <fmt/core.h>

#include <utility>

#include "codec/container/container_layout.h"
#include "codec/container/track_matching.h"
#include "codec/decoder/decoder.h"
#include "codec/syntax/frame_order.h"

namespace nvc {
namespace {

constexpr Rational kMillisecond{1, 1000};
// Sound that starts no earlier than this before the first frame is taken for an encoder's priming.
constexpr std::int64_t kPrimingMilliseconds = 100;
// Two roundings of Matroska's times.
constexpr std::int64_t kSlackMilliseconds = 2;

std::int64_t checked_time(std::int64_t time) {
  if (time <= -kMaxTime || time >= kMaxTime)
    throw Error(ErrorKind::kFailed, "its times are too large to join");
  return time;
}

std::int64_t rescale_up(std::int64_t time, Rational from, Rational to) {
  return -rescale_time(-time, from, to);
}

// Gives packets their times and picture order counts in the joined stream.
class Restamper {
 public:
  explicit Restamper(const VideoFormat& joined) : order_(joined) {}

  Packet move(const Packet& packet, std::int64_t number, std::int64_t time) {
    CodedFrame frame = parse_packet(packet);
    FrameHeader& header = frame.header;
    if (packet.keyframe) order_shift_ = number - header.order;
    if (header.version > 1)
      header.order = static_cast<int>((header.order + order_shift_) & (kOrderModulus - 1));
    // The time is an offset from a prediction, which depends on the frame rate and the time base.
    header.timestamp_offset = 0;
    header.timestamp_offset =
        static_cast<std::int64_t>(WideTime{time} - FrameOrder(order_).advance(frame).timestamp);
    order_.advance(frame);
    return write_packet(frame);
  }

 private:
  FrameOrder order_;
  std::int64_t order_shift_ = 0;
};

std::string describe(const FrameLayout& layout) {
  constexpr const char* kChromaNames[] = {"grey", "4:2:0", "4:2:2", "4:4:4", "RGB"};
  return fmt::format("{}x{} {}-bit {}{}", layout.width, layout.height, layout.bit_depth,
                     kChromaNames[static_cast<int>(layout.chroma)], layout.alpha ? " with alpha" : "");
}

void check_fit(const StreamHeader& first, const StreamHeader& other) {
  VideoFormat format = other.format;
  format.frame_rate = first.format.frame_rate;
  format.time_base = first.format.time_base;
  if (other.model_hash != first.model_hash)
    throw Error(ErrorKind::kFailed,
                fmt::format("its model is {:016x}, not {:016x}", other.model_hash, first.model_hash));
  if (format.layout != first.format.layout)
    throw Error(ErrorKind::kFailed,
                fmt::format("it is {}, not {}", describe(format.layout), describe(first.format.layout)));
  if (format != first.format)
    throw Error(ErrorKind::kFailed, "its aspect ratio, rotation, field order or colour tags differ");
}

// Of one audio track, in the video's time base.
struct SoundExtent {
  std::int64_t skip_until = -kMaxTime;  // in samples; one packet's skip can cover the next ones
  std::int64_t from = kMaxTime;
  std::int64_t to = -kMaxTime;
  std::int64_t last_start = -kMaxTime;  // less the slack

  void add(const TimeSpan& span, bool has_skip, Rational time_base) {
    if (from == kMaxTime && has_skip) skip_until = std::max(skip_until, span.from);
    if (span.to <= std::max(span.from, skip_until)) return;
    from = std::min(from, rescale_time(std::max(span.from, skip_until), span.time_base, time_base));
    to = rescale_up(span.to, span.time_base, time_base);
    last_start = rescale_time(span.from - rescale_time(kSlackMilliseconds, kMillisecond, span.time_base),
                              span.time_base, time_base);
  }
};

// Widens by whole periods, which keep the frames on their grid.
TimeSpan with_sound(const TimeSpan& video, const std::vector<SoundExtent>& sounds, std::int64_t period) {
  const auto periods = [&](std::int64_t time) { return (time + period - 1) / period * period; };
  TimeSpan whole = video;
  for (const SoundExtent& sound : sounds) {
    if (video.from - sound.from > rescale_up(kPrimingMilliseconds, kMillisecond, video.time_base))
      whole.from = std::min(whole.from, video.from - periods(video.from - sound.from));
    if (sound.last_start >= video.to) whole.to = std::max(whole.to, video.to + periods(sound.to - video.to));
  }
  return whole;
}

// The reader keeps its sink after an error.
class SinkGuard {
 public:
  SinkGuard(ContainerReader& reader, TrackSink sink) : reader_(reader) {
    reader.set_track_sink(std::move(sink));
  }
  ~SinkGuard() { reader_.set_track_sink(nullptr); }
  SinkGuard(const SinkGuard&) = delete;
  SinkGuard& operator=(const SinkGuard&) = delete;

 private:
  ContainerReader& reader_;
};

}  // namespace

void StreamJoiner::plan(ContainerReader& stream) {
  const StreamHeader& header = stream.header();
  const std::vector<Track>& tracks = header.metadata.tracks;
  const Rational base = header.format.time_base;
  if (parts_.empty())
    header_ = {header.model_hash, header.format, {header.metadata.file, header.metadata.video}};
  Part part{.video = {base, kMaxTime, -kMaxTime}, .chapters = header.metadata.chapters};
  try {
    check_fit(header_, header);
    part.tracks = merge_tracks(header_.metadata.tracks, tracks);
    plan_audio(part, tracks);
  } catch (const Error& error) {
    throw Error(error.kind(), std::string("cannot follow the first stream: ") + error.what());
  }
  header_.format.time_base = common_time_base(header_.format.time_base, base);
  if (model_.empty()) model_ = stream.model();

  std::vector<SoundExtent> sounds(tracks.size());
  const SinkGuard guard(stream, [&](const TrackPacket& packet) {
    if (has_samples(tracks[packet.track]))
      sounds[packet.track].add(audible_span(packet, tracks[packet.track]), packet.skip_start > 0, base);
  });
  PacketClock clock(header.format, [&](std::int64_t number, std::int64_t time, bool hidden) {
    if (hidden && !part.ends_hidden && number > 0) part.last_duration = time - part.video.to;
    part.starts_hidden = part.starts_hidden || (hidden && number == 0);
    part.ends_hidden = hidden;
    if (!hidden) part.video = {base, std::min(part.video.from, time), std::max(part.video.to, time)};
  });
  while (const auto packet = stream.read()) clock.add(*packet);
  if (part.video.from > part.video.to) throw Error(ErrorKind::kFailed, "it shows no frame");
  if (clock.has_gap()) throw Error(ErrorKind::kDamaged, "its last frames are incomplete");
  if (const std::int64_t stated = stream.end().value_or(StreamEnd{}).last_duration;
      stated > 0 || !part.ends_hidden)
    part.last_duration = checked_time(stated);
  const std::int64_t period = frame_period(header.format);
  if (part.last_duration <= 0) part.last_duration = period;
  part.video.to = checked_time(part.video.to + part.last_duration);
  part.extent = part.video;
  const TimeSpan whole = with_sound(part.video, sounds, period);
  if (!part.starts_hidden) part.extent.from = whole.from;
  if (!part.ends_hidden) part.extent.to = whole.to;
  parts_.push_back(std::move(part));
}

void StreamJoiner::plan_audio(const Part& part, const std::vector<Track>& tracks) {
  for (std::size_t index = 0; index < tracks.size(); ++index) {
    const Track& track = tracks[index];
    if (track.kind != TrackKind::kAudio) continue;
    const std::string mismatch = audio_mismatch(header_.metadata.tracks[part.tracks[index]], track);
    if (!mismatch.empty() && !open_converter_) throw Error(ErrorKind::kFailed, mismatch);
    auto& [widest, is_converted] = mixes_[part.tracks[index]];
    is_converted = is_converted || !mismatch.empty();
    widest.sample_rate = std::max(widest.sample_rate, track.sample_rate);
    if (track.channels > widest.channels) widest.channel_mask = track.channel_mask;
    widest.channels = std::max(widest.channels, track.channels);
  }
}

std::int64_t StreamJoiner::joined_time(const Part& part, std::int64_t time) const {
  return checked_time(rescale_time(time, part.video.time_base, header_.format.time_base) + part.shift);
}

void StreamJoiner::add_chapters(const Part& part) {
  std::vector<Chapter>& joined = header_.metadata.chapters;
  for (const Chapter& whole : part.chapters) {
    for (Chapter chapter :
         chapters_within({whole}, part.extent.from, part.extent.to, part.extent.time_base)) {
      // A chapter's own time base may be too coarse for the shift.
      const Rational base = header_.format.time_base;
      const Rational fine =
          rescale_time(part.shift, base, chapter.time_base) == rescale_up(part.shift, base, chapter.time_base)
              ? chapter.time_base
              : common_time_base(chapter.time_base, base);
      const auto moved = [&](std::int64_t time) {
        return checked_time(rescale_time(time, whole.time_base, fine) + rescale_time(part.shift, base, fine));
      };
      chapter = {fine, moved(chapter.start), moved(chapter.end), whole.tags};
      // A segment's chapter that began before it continues the last segment's.
      const bool continues =
          moved(whole.start) < chapter.start && !joined.empty() && joined.back().tags == whole.tags;
      if (continues) chapter.start = rescale_time(joined.back().start, joined.back().time_base, fine);
      (continues ? joined.back() : joined.emplace_back()) = std::move(chapter);
    }
  }
}

void StreamJoiner::start(ByteSink sink) {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    Part& part = parts_[index];
    if (index > 0)
      part.shift =
          joined_time(parts_[index - 1], parts_[index - 1].extent.to) - joined_time(part, part.extent.from);
    add_chapters(part);
  }
  std::erase_if(mixes_, [](const auto& entry) { return !entry.second.is_converted; });
  for (auto& [place, mix] : mixes_) {
    Track& joined = header_.metadata.tracks[place];
    mix.widest.properties = joined.properties;
    open_converter_(joined, mix.widest, nullptr);
    joined = mix.widest;
  }
  seams_.resize(header_.metadata.tracks.size());
  writer_ = std::make_unique<StreamWriter>(std::move(sink), header_, model_);
}

void StreamJoiner::copy(ContainerReader& stream) {
  const Part& part = parts_.at(copied_);
  const std::vector<Track>& tracks = stream.header().metadata.tracks;
  if (tracks.size() != part.tracks.size()) throw Error(ErrorKind::kFailed, "it changed while it was read");
  for (Seam& seam : seams_) {
    seam.is_open = copied_ > 0;
    seam.skip_until = -kMaxTime;
  }
  std::map<std::size_t, Converter> converters;
  for (std::size_t index = 0; index < tracks.size(); ++index) {
    if (!mixes_.contains(part.tracks[index])) continue;
    Track& mixed = mixes_[part.tracks[index]].widest;
    converters[index] = open_converter_(tracks[index], mixed, [&, index](TrackPacket packet) {
      packet.track = index;
      copy_packet(part, mixed, std::move(packet));
    });
  }
  const TimeSpan heard{part.extent.time_base, copied_ > 0 ? part.extent.from : -kMaxTime,
                       copied_ + 1 < parts_.size() ? part.extent.to : kMaxTime};
  const SinkGuard guard(stream, [&](TrackPacket packet) {
    const Track& source = tracks[packet.track];
    const auto converter = converters.find(packet.track);
    if (converter == converters.end()) return copy_packet(part, source, std::move(packet));
    if (trim_packet(packet, source, heard, true)) converter->second(std::move(packet));
  });
  const auto inspect = make_packet_inspector(stream.header().format);
  Restamper restamper(header_.format);
  while (const auto packet = stream.read()) {
    const std::int64_t time = joined_time(part, inspect(*packet).timestamp);
    writer_->write(restamper.move(*packet, container().frames_written(), time), packet->hidden);
  }
  for (const auto& [index, converter] : converters) converter(std::nullopt);
  ++copied_;
}

void StreamJoiner::copy_packet(const Part& part, const Track& source, TrackPacket packet) {
  const TimeSpan shown{part.video.time_base, part.starts_hidden ? part.video.from : -kMaxTime,
                       part.ends_hidden ? part.video.to : kMaxTime};
  if (!trim_packet(packet, source, shown, true)) return;
  packet.track = part.tracks[packet.track];
  const Track& track = header_.metadata.tracks[packet.track];
  // Rounding down would put a packet that starts with a frame before it.
  packet.timestamp = checked_time(rescale_time(packet.timestamp, source.time_base, track.time_base) +
                                  rescale_up(part.shift, header_.format.time_base, track.time_base));
  packet.duration = rescale_time(packet.duration, source.time_base, track.time_base);
  has_samples(track) ? copy_audio(part, std::move(packet)) : copy_other(part, std::move(packet));
}

// At a seam, the next part's priming goes, and this part's padding is skipped.
void StreamJoiner::copy_audio(const Part& part, TrackPacket packet) {
  const Track& track = header_.metadata.tracks[packet.track];
  Seam& seam = seams_[packet.track];
  if (seam.is_open) {
    const TimeSpan own = audible_span(packet, track);
    const std::int64_t start =
        rescale_time(joined_time(part, part.extent.from), header_.format.time_base, own.time_base);
    seam.skip_until = std::max({seam.skip_until, start, packet.skip_start > 0 ? own.from : start});
    if (!trim_packet(packet, track, {own.time_base, seam.skip_until})) return;
    seam.is_open = false;
    // Segments of one input both have the packet that straddles their cut.
    if (seam.last && seam.last->bytes == packet.bytes &&
        std::abs(seam.last->timestamp - packet.timestamp) <=
            rescale_up(kSlackMilliseconds, kMillisecond, track.time_base)) {
      seam.last->skip_end = packet.skip_end;
      seam.last->duration = packet.duration;
      return;
    }
    if (seam.last &&
        !trim_packet(*seam.last, track, {own.time_base, -kMaxTime, audible_span(packet, track).from}))
      seam.last.reset();
  }
  if (seam.last) writer_->add(std::move(*seam.last));
  seam.last = std::move(packet);
}

void StreamJoiner::copy_other(const Part& part, TrackPacket packet) {
  const Rational base = header_.metadata.tracks[packet.track].time_base;
  const auto own_time = [&](std::int64_t time) {
    return rescale_up(joined_time(part, time), header_.format.time_base, base);
  };
  std::vector<TrackPacket>& running = seams_[packet.track].running;
  const std::int64_t start = own_time(part.extent.from);
  std::erase_if(running, [&](const TrackPacket& old) { return old.timestamp + old.duration <= start; });
  // Segments of one input both have the subtitle that is shown at their cut.
  if (packet.timestamp <= start + 1 &&
      std::ranges::find(running, packet.bytes, &TrackPacket::bytes) != running.end())
    return;
  constexpr std::size_t kMaxRunning = 256;
  if (packet.timestamp + packet.duration > own_time(part.extent.to) && running.size() < kMaxRunning)
    running.push_back(packet);
  writer_->add(std::move(packet));
}

void StreamJoiner::finish() {
  for (Seam& seam : seams_) {
    if (seam.last) writer_->add(std::move(*seam.last));
  }
  const Part& last = parts_.back();
  writer_->finish(rescale_time(last.last_duration, last.video.time_base, header_.format.time_base));
}

}  // namespace nvc
