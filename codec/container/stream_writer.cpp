#include "codec/container/stream_writer.h"

#include <algorithm>
#include <utility>

#include "codec/container/container_layout.h"
#include "codec/container/trim.h"

namespace nvc {
namespace {

// Runs of packets cost fewer bytes. But a frame's side data must not come after the frame.
int packets_between_runs(const std::vector<Track>& tracks) {
  return std::ranges::find(tracks, TrackKind::kFrameData, &Track::kind) == tracks.end() ? 8 : 1;
}

}  // namespace

StreamWriter::StreamWriter(ByteSink sink, const StreamHeader& header,
                           std::span<const std::uint8_t> model_file)
    : container_(std::move(sink), header, model_file),
      format_(header.format),
      packets_between_runs_(packets_between_runs(header.metadata.tracks)),
      spool_(header.metadata.tracks, format_.time_base),
      clock_(format_) {
  for (const Track& track : header.metadata.tracks) prerolls_.push_back(preroll_of(track, format_.time_base));
}

void StreamWriter::add(TrackPacket packet) {
  container::check_packet(packet, prerolls_.size());
  spool_.push(std::move(packet));
}

void StreamWriter::write_tracks_before(std::int64_t time) {
  struct Run {
    std::vector<TrackPacket> packets;
    std::size_t bytes = 0;
  };
  std::map<std::size_t, Run> runs;
  spool_.pop_before(time, [&](TrackPacket packet) {
    interleaving_.lag = std::max(interleaving_.lag, written_time_ - spool_.start_of(packet));
    gops_.back().track_end =
        std::max(gops_.back().track_end, spool_.end_of(packet) + prerolls_[packet.track]);
    Run& run = runs[packet.track];
    run.bytes += footprint(packet);
    run.packets.push_back(std::move(packet));
    if (run.bytes >= container::kRunBytes) container_.write_run(std::exchange(run, {}).packets);
  });
  for (const auto& [track, run] : runs) container_.write_run(run.packets);
}

void StreamWriter::start_gop(std::int64_t time) {
  while (!gops_.empty() && gops_.front().track_end <= time) gops_.pop_front();
  const std::int64_t keyframe = container_.frames_written();
  if (!gops_.empty())
    interleaving_.lead_frames = std::max(interleaving_.lead_frames, keyframe - gops_.front().keyframe);
  gops_.push_back({keyframe, -kMaxTime});
}

void StreamWriter::write(const Packet& packet, bool hidden) {
  const StreamEnd& end = container_.end();
  const std::int64_t time = std::clamp(clock_.add(packet, end.frames, hidden), -kMaxTime, kMaxTime);
  // All frames whose packets have come, or that they leapt over, lie before the next keyframe.
  if (packet.keyframe || end.frames % packets_between_runs_ == 0) write_tracks_before(clock_.latest_time());
  if (packet.keyframe) start_gop(time);
  container_.write(packet, hidden);
  written_time_ = clock_.latest_time();
  if (!hidden) first_time_ = std::min(first_time_, time);

  const std::int64_t offset = container_.bytes_written();
  if (!clock_.has_gap()) boundaries_.push_back({offset, end.frames, end.hidden});
  while (boundaries_.size() > 1 && offset - boundaries_[1].offset > container::kTailBytes)
    boundaries_.pop_front();
}

void StreamWriter::finish(std::int64_t last_duration) {
  write_tracks_before(kMaxTime + 1);
  container_.finish(last_duration, prerolls_.empty() ? std::nullopt : std::optional(interleaving_));
  last_duration_ = last_duration;
}

std::optional<EarlyEnd> StreamWriter::early_end() const {
  StreamEnd end{.index = container_.end().index};
  if (!prerolls_.empty()) end.interleaving = interleaving_;
  for (std::size_t count = boundaries_.size(); count > 0; --count) {
    const Boundary& boundary = boundaries_[count - 1];
    end.frames = boundary.frames;
    end.hidden = boundary.hidden;
    while (end.index.back().frame >= end.frames) end.index.pop_back();
    auto record = container::make_record(container::kEndRecord, container::pack_end(end));
    if (boundary.offset + std::ssize(record) <= container_.bytes_written())
      return EarlyEnd{boundary.offset, end.shown_frames(), std::move(record)};
  }
  return std::nullopt;
}

double StreamWriter::seconds() const {
  if (written_time_ < first_time_) return 0;
  const double last = last_duration_ > 0 ? static_cast<double>(last_duration_) * format_.time_base.value()
                                         : 1 / format_.frame_rate.value();
  return static_cast<double>(written_time_ - first_time_) * format_.time_base.value() + last;
}

}  // namespace nvc
