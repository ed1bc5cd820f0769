#include "io/libav/demuxer.h"

#include <algorithm>
#include <utility>

#include "io/libav/stream_choice.h"
#include "io/libav/tracks.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

void time_copied_video(const AVPacket& packet, int reorder, TrackPacket& copy) {
  if ((packet.flags & AV_PKT_FLAG_KEY) == 0) copy.side_data.push_back({kDeltaFrame});
  if (!is_known(packet.pts)) return;
  // libav has no decoding time for Matroska's first frames.
  copy.timestamp = is_known(packet.dts) ? packet.dts : std::min(copy.timestamp, packet.pts);
  if (!is_known(packet.dts) && (packet.flags & AV_PKT_FLAG_KEY) != 0)
    copy.timestamp = packet.pts - std::min<std::int64_t>(copy.duration, INT32_MAX) * reorder;
  const std::string digits = std::to_string(packet.pts - copy.timestamp);
  if (packet.pts > copy.timestamp) copy.side_data.push_back({kShownAfter, {digits.begin(), digits.end()}});
}

}  // namespace

Demuxer::Demuxer(const std::string& path, std::unique_ptr<InputFile> file,
                 const std::vector<std::string>& images, const ReaderOptions& options)
    : on_notice_(options.on_notice),
      input_(path, std::move(file), images),
      clock_(input_.context(), [this] { return read_wanted(); }) {
  std::map<int, Cadence> cadences;
  if (has_timestamps(input_.context())) {
    if (!input_.is_pipe()) scout_.emplace(path, std::make_unique<InputFile>(path));
    cadences = survey(scout_ ? *scout_ : input_, options);
  }
  StreamChoice choice = choose_streams(input_.name(), surveyed().context(), options);
  stream_ = choice.video;
  cadence_ = cadences[stream_->index];
  for (auto& [stream, track] : choice.tracks) {
    if (!is_cover(*stream)) {
      Route& route = routes_[stream->index] = {tracks_.size(), stream->time_base, parameters_of(track)};
      route.coded->video_delay = stream->codecpar->video_delay;
    }
    tracks_.push_back(std::move(track));
  }
  spools_ = std::vector<PacketSpool>(tracks_.size() + 1);
  if (options.keep_tracks) streams_known_ = surveyed().context().nb_streams;
  for (AVStream* stream : streams_of(input_.context())) {
    if (stream->index != stream_->index && !routes_.contains(stream->index)) stream->discard = AVDISCARD_ALL;
  }
}

// libav gives none for sound that it has not probed, or in fragments of MP4.
void Demuxer::Route::complete_duration(AVPacket& packet) {
  const std::int64_t before = std::exchange(last_pts, packet.pts);
  if (packet.duration > 0) return;
  packet.duration = av_rescale_q(packet_samples(*coded, packet.size, 0), {1, coded->sample_rate}, time_base);
  if (packet.duration > 0 || !is_known(before) || !is_known(packet.pts) || packet.pts <= before) return;
  packet.duration = shortest_step = std::min(shortest_step, packet.pts - before);
}

Arrival Demuxer::read_wanted() {
  for (std::string damage;;) {
    Arrival arrival = input_.read();
    if (arrival.damage.empty()) arrival.damage = damage;
    AVPacket* packet = arrival.packet.get();
    if (packet == nullptr || packet->stream_index == stream_->index) return arrival;
    if (const auto found = routes_.find(packet->stream_index); found != routes_.end()) {
      if (found->second.coded->sample_rate > 0) found->second.complete_duration(*packet);
      return arrival;
    }
    if (streams_known_ && packet->stream_index >= *streams_known_) {
      on_notice_(input_.name() +
                 ": dropping a stream that starts late; it is found in a file, but not in a pipe");
      streams_known_.reset();
    }
    damage = std::move(arrival.damage);
  }
}

Arrival Demuxer::read() {
  for (std::string damage;;) {
    Arrival arrival = clock_.next();
    if (arrival.damage.empty()) arrival.damage = damage;
    const AVPacket* packet = arrival.packet.get();
    if (packet == nullptr || packet->stream_index == stream_->index) return arrival;
    damage = std::move(arrival.damage);
    if (std::cmp_greater(packet->size, kMaxTrackPacketBytes / 2) ||
        (packet->flags & AV_PKT_FLAG_CORRUPT) != 0) {
      damage = "a packet of another track is incomplete or over 32 MiB";
    } else if (packet->size > 0) {
      collect(routes_.at(packet->stream_index), *packet);
    }
  }
}

bool Demuxer::seek_before(std::int64_t time) {
  const std::string_view format = input_.context().iformat->name;
  time -= rescale_time(kMaxLagSeconds, {1, 1}, from_av(stream_->time_base));
  // Other formats have no exact index. A subtitle may have begun at any time.
  if (input_.is_pipe() || !(format.starts_with("mov") || format.starts_with("matroska")) ||
      std::ranges::count(tracks_, TrackKind::kSubtitle, &Track::kind) > 0 ||
      time <= std::max<std::int64_t>(stream_->start_time, 0) ||
      av_seek_frame(&input_.context(), stream_->index, time, AVSEEK_FLAG_BACKWARD) < 0)
    return false;
  clock_.restart();
  for (PacketSpool& spool : spools_) spool = PacketSpool();
  return true;
}

void Demuxer::collect(Route& route, const AVPacket& packet) {
  const TrackKind kind = tracks_[route.track].kind;
  TrackPacket copy = copy_packet(packet);
  copy.track = route.track;
  const std::int64_t time = is_known(packet.pts) ? packet.pts : packet.dts;
  copy.timestamp = is_known(time) ? time : route.next.value_or(0);
  if (kind == TrackKind::kVideo) {
    if (!is_known(packet.dts)) copy.timestamp = route.next.value_or(copy.timestamp);
    time_copied_video(packet, route.coded->video_delay, copy);
  } else if (kind == TrackKind::kAudio ? !time_sound(route, packet, copy)
                                       : (packet.flags & AV_PKT_FLAG_DISCARD) != 0) {
    return;
  }
  if (kind != TrackKind::kAudio) route.next = std::min(copy.timestamp + copy.duration, kMaxTime);
  spools_[route.track].push(std::move(copy));
}

// Undoes the container's rounding, so that cuts and joins are exact to the sample. False drops the packet.
bool Demuxer::time_sound(Route& route, const AVPacket& packet, TrackPacket& copy) const {
  const Track& track = tracks_[route.track];
  const auto samples = [&](std::int64_t ticks) {
    return rescale_time(ticks, from_av(route.time_base), track.time_base);
  };
  const std::int64_t rounding = samples(1) + 1;
  // Ogg's last duration is already without the samples that are skipped.
  if (copy.skip_end > 0 && std::string_view(input_.context().iformat->name) == "ogg")
    copy.duration += copy.skip_end;
  const std::int64_t stated = std::min<std::int64_t>(samples(copy.duration), INT32_MAX);
  const std::int64_t exact = packet_samples(*route.coded, copy.bytes.size(), stated);
  copy.duration = std::abs(exact - stated) <= rounding ? exact : stated;
  copy.timestamp = is_known(packet.pts) ? samples(packet.pts) : route.next.value_or(0);
  if (route.next && std::abs(copy.timestamp - *route.next) <= rounding) copy.timestamp = *route.next;
  route.next = std::min(copy.timestamp + copy.duration, kMaxTime);

  // An edit list hides it. Only before the first sound does a decoder need such packets.
  if ((packet.flags & AV_PKT_FLAG_DISCARD) != 0) {
    if (route.begun) return false;
    copy.skip_start = std::max(copy.skip_start, static_cast<std::uint32_t>(copy.duration));
  } else {
    route.begun = true;
  }
  if (copy.skip_start > 0)
    route.hidden_until = std::max(route.hidden_until, copy.timestamp + copy.skip_start);
  return trim_packet(copy, track, {track.time_base, route.hidden_until}, true);
}

bool Demuxer::has_reached(double seconds) const {
  return std::ranges::all_of(routes_, [&](const auto& entry) {
    const auto& [index, route] = entry;
    const Track& track = tracks_[route.track];
    return track.kind != TrackKind::kAudio ||
           (route.next && static_cast<double>(*route.next) * track.time_base.value() >= seconds);
  });
}

}  // namespace nvc::libav
