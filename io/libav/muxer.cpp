#include "io/libav/muxer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/libav/sound_output.h"
#include "io/libav/tags.h"
#include "io/libav/tracks.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

// How long the video waits for sound that may still come.
constexpr double kMaxWaitSeconds = 60;
constexpr Rational kMicroseconds{1, 1000000};
// Room that is kept free on the disk, since an MP4 is worthless without the index at its end.
constexpr std::int64_t kTrailerBytes = 16 << 10;
constexpr std::int64_t kIndexEntryBytes = 64;

double seconds(std::int64_t time, Rational time_base) {
  return static_cast<double>(time) * time_base.value();
}

AVMediaType type_of(const AVStream* stream) { return stream->codecpar->codec_type; }

}  // namespace

Muxer::Muxer(OutputFile& file, const char* format, NoticeSink on_notice)
    : file_(file), on_notice_(std::move(on_notice)) {
  ErrorWatch::take_over_log();
  AVFormatContext* context = nullptr;
  checked(avformat_alloc_output_context2(&context, nullptr, format, nullptr));
  context_.reset(context);
  // FLAC, TrueHD, 3D and spherical layouts in MP4 need it.
  context_->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  attach_file();
  allow_rereading();
}

void Muxer::attach_file() {
  const auto write = [](void* opaque, WriteBuffer bytes, int count) {
    auto& self = *static_cast<Muxer*>(opaque);
    return self.guard_.run([&] {
      self.file_.write(std::span(bytes, count));
      return count;
    });
  };
  const auto seek = [](void* opaque, std::int64_t offset, int whence) {
    auto& self = *static_cast<Muxer*>(opaque);
    return self.guard_.run([&]() -> std::int64_t {
      if (whence != SEEK_SET) return AVERROR(ENOSYS);
      self.file_.seek(offset);
      return offset;
    });
  };
  io_ = make_io(this, {.write = write, .seek = file_.seekable() ? +seek : nullptr});
  context_->pb = io_.get();
}

// To put an MP4's index first, libav opens the output again and moves the rest up.
void Muxer::allow_rereading() {
  const auto read = [](void* opaque, std::uint8_t* bytes, int count) {
    auto& self = *static_cast<Muxer*>(opaque);
    return self.guard_.run([&] {
      count = static_cast<int>(std::min<std::int64_t>(count, self.reread_end_ - self.reread_position_));
      if (count <= 0) return AVERROR_EOF;
      self.file_.read_at(self.reread_position_, std::span(bytes, count));
      self.reread_position_ += count;
      return count;
    });
  };
  const auto seek = [](void* opaque, std::int64_t offset, int whence) -> std::int64_t {
    return whence == SEEK_SET ? static_cast<Muxer*>(opaque)->reread_position_ = offset : AVERROR(ENOSYS);
  };
  reread_ = make_io(this, {.read = read, .seek = seek});
  context_->opaque = this;
  context_->io_open = [](AVFormatContext* context, AVIOContext** io, const char* /*url*/, int /*flags*/,
                         AVDictionary** /*options*/) {
    auto& self = *static_cast<Muxer*>(context->opaque);
    self.reread_end_ = self.file_.size();
    *io = self.reread_.get();
    return 0;
  };
  context_->io_close2 = [](AVFormatContext* /*context*/, AVIOContext* /*io*/) { return 0; };
}

void Muxer::checked(int code, const char* action) const {
  guard_.rethrow();
  check(code, file_.name(), action);
}

void Muxer::notice_once(Lane& lane, const std::string& text) const {
  if (std::exchange(lane.notice, text) != text) on_notice_(file_.name() + ": " + text);
}

void Muxer::set_metadata(Metadata metadata, std::string mp4_flags) {
  metadata_ = std::move(metadata);
  mp4_flags_ = std::move(mp4_flags);
  for (AVStream* stream : streams_of(*context_)) {
    lanes_.push_back({.stream = stream,
                      .time_base = from_av(stream->time_base),
                      .awaited = type_of(stream) == AVMEDIA_TYPE_AUDIO});
  }
}

// Broadcast AAC has its setup in each packet's ADTS header, and these containers have one for the track.
void Muxer::move_adts_header(Lane& lane, std::vector<std::uint8_t>& adts) {
  AVCodecParameters& coded = *lane.stream->codecpar;
  if (coded.codec_id != AV_CODEC_ID_AAC || adts.size() <= 9 || adts[0] != 0xFF || adts[1] < 0xF0 ||
      lane.keeps_adts)
    return;
  const int object_type = (adts[2] >> 6) + 1;
  const int rate_index = adts[2] >> 2 & 15;
  const int channels = (adts[2] & 1) << 2 | adts[3] >> 6;
  const int bits = object_type << 11 | rate_index << 7 | channels << 3;
  const std::uint8_t setup[] = {static_cast<std::uint8_t>(bits >> 8), static_cast<std::uint8_t>(bits)};
  if (coded.extradata_size < 2) {
    // Only libav can go back to a file's header, or read channels that the packet itself lists.
    lane.keeps_adts = file_.seekable() && (zero_ || channels == 0);
    if (lane.keeps_adts) return;
    set_extradata(coded, setup);
  }
  const bool differs = !std::equal(setup, setup + 2, coded.extradata);
  if (differs)
    notice_once(lane, "the AAC audio changes its rate or channels; only players built on FFmpeg may follow");
  // One more header tells a decoder that the change is over.
  if (std::exchange(lane.adts_differs, differs) || differs) return;
  const bool has_crc = (adts[1] & 1) == 0;
  adts.erase(adts.begin(), adts.begin() + (has_crc ? 9 : 7));
}

void Muxer::push(TrackPacket packet) {
  Lane& lane = lanes_.at(packet.track);
  if (packet.track == 0) video_time_ = seconds(packet.timestamp, lane.time_base);
  lane.awaited = type_of(lane.stream) == AVMEDIA_TYPE_AUDIO;
  move_adts_header(lane, packet.bytes);
  lane.packets.push(std::move(packet));
  while (is_ready()) write_earliest();
}

void Muxer::finish() {
  while (write_earliest()) {
  }
  if (!zero_) start();
  end_early();
}

std::int64_t Muxer::end_early() {
  guard_.rethrow();
  if (final_bytes_ == 0 || std::exchange(ended_, true)) return 0;
  if (file_.seekable()) add_chapters(end_);
  checked(av_write_trailer(context_.get()));
  return frames_;
}

// Whether nothing earlier than what is held is likely to come.
bool Muxer::is_ready() {
  const Lane& video = lanes_[0];
  if (video.packets.empty()) return false;
  const bool overdue =
      video_time_ - seconds(video.packets.front().timestamp, video.time_base) > kMaxWaitSeconds;
  for (Lane& lane : lanes_) {
    if (!lane.awaited || !lane.packets.empty()) continue;
    if (!overdue) return false;
    lane.awaited = false;
  }
  return true;
}

bool Muxer::write_earliest() {
  if (!zero_) start();
  Lane* earliest = nullptr;
  const auto time_of = [](const Lane& lane) {
    return seconds(lane.packets.front().timestamp, lane.time_base);
  };
  for (Lane& lane : lanes_) {
    if (!lane.packets.empty() && (earliest == nullptr || time_of(lane) < time_of(*earliest)))
      earliest = &lane;
  }
  if (earliest != nullptr) write(*earliest, earliest->packets.pop());
  return earliest != nullptr;
}

// The earliest time of a track that must not come before the output's zero. MP4 hides what does.
double Muxer::start_of(const Lane& lane) const {
  const TrackPacket& first = lane.packets.front();
  const AVCodecParameters& coded = *lane.stream->codecpar;
  const std::int64_t hidden = is_mp4(*context_->oformat)
                                  ? std::max<std::int64_t>(first.skip_start, coded.initial_padding)
                                  : codec_delay_in_matroska(coded);
  return seconds(shown_time(first) + hidden, lane.time_base);
}

void Muxer::start() {
  const Lane& video = lanes_[0];
  zero_ = video.packets.empty() ? 0 : video.packets.front().timestamp;
  const double first_frame = seconds(*zero_, video.time_base);
  for (const Lane& lane : lanes_) {
    const AVMediaType type = type_of(lane.stream);
    if (lane.packets.empty() || is_cover(*lane.stream) ||
        (type != AVMEDIA_TYPE_AUDIO && type != AVMEDIA_TYPE_VIDEO))
      continue;
    lead_ = std::max<std::int64_t>(
        lead_, std::llround(std::min((first_frame - start_of(lane)) * 1e6, double{kMaxTime})));
  }
  advance_timecodes(metadata_,
                    std::llround(std::clamp(first_frame * av_q2d(video.stream->avg_frame_rate), 0.0, 1e18)),
                    from_av(video.stream->avg_frame_rate));
  write_header();
}

void Muxer::write_header() {
  set_tags(context_->metadata, metadata_.file.tags);
  set_properties(*lanes_[0].stream, metadata_.video);
  if (!file_.seekable()) add_chapters(kMaxTime);
  // Some audio is described only once its first packet is seen.
  mp4_flags_ += file_.seekable() ? "+faststart" : "+frag_keyframe+empty_moov+delay_moov";
  Dictionary settings("movflags=" + mp4_flags_);
  checked(avformat_write_header(context_.get(), settings.get()));
  final_bytes_ = avio_tell(io_.get()) + kTrailerBytes;
  // MP4 has taken it into its header, and would also write it as a tag.
  if (is_mp4(*context_->oformat)) av_dict_set(&context_->metadata, "creation_time", nullptr, 0);
}

// In a file they can wait until it is known where the output ends.
void Muxer::add_chapters(std::int64_t end) {
  const std::int64_t zero = rescale_time(*zero_, lanes_[0].time_base, kMicroseconds) - lead_;
  for (Chapter& chapter : chapters_within(metadata_.chapters, zero, end, kMicroseconds)) {
    const std::int64_t shift = -rescale_time(-zero, kMicroseconds, chapter.time_base);
    chapter.start -= shift;
    chapter.end = std::max(chapter.end - shift, chapter.start);
    add_chapter(*context_, chapter);
  }
}

void Muxer::write(Lane& lane, const TrackPacket& packet) {
  const AVStream& stream = *lane.stream;
  const AVCodecParameters& coded = *stream.codecpar;
  final_bytes_ += static_cast<std::int64_t>(footprint(packet) - sizeof packet) + kIndexEntryBytes;
  file_.reserve(final_bytes_);
  const Owned<AVPacket> out = make_packet(packet);
  out->stream_index = stream.index;
  end_ = std::max(end_,
                  rescale_time(out->pts + packet.duration - packet.skip_end, lane.time_base, kMicroseconds));
  const std::int64_t zero = rescale_time(*zero_, lanes_[0].time_base, lane.time_base);
  const std::int64_t lead = av_rescale_q(lead_, to_av(kMicroseconds), stream.time_base);
  // Before FFmpeg 6, Matroska's reader takes Opus's delay off its times, but the writer does not add it.
  const bool adds_delay = LIBAVFORMAT_VERSION_MAJOR < 60 && !is_mp4(*context_->oformat);
  const std::int64_t delay = adds_delay ? codec_delay_in_matroska(coded) : 0;
  const auto place = [&](std::int64_t time) {
    return av_sat_add64(av_rescale_q(time - zero + delay, to_av(lane.time_base), stream.time_base), lead);
  };
  const std::int64_t end = place(out->pts + std::clamp<std::int64_t>(packet.duration, 0, kMaxTime));
  out->pts = place(out->pts);
  out->dts = place(out->dts);
  if (coded.codec_type == AVMEDIA_TYPE_SUBTITLE || coded.codec_type == AVMEDIA_TYPE_DATA) {
    if (out->pts < 0 && end <= 0) return;
    out->pts = out->dts = std::max<std::int64_t>(out->pts, 0);
  }
  out->duration = std::clamp<std::int64_t>(av_sat_sub64(end, out->pts), 0, INT32_MAX);
  // Muxers refuse times that fall, and some also those that stay.
  const bool strict = (context_->oformat->flags & AVFMT_TS_NONSTRICT) == 0;
  out->dts = lane.last_time = std::max(out->dts, av_sat_add64(lane.last_time, strict ? 1 : 0));
  out->pts = std::max(out->pts, out->dts);
  const int result = av_write_frame(context_.get(), out.get());
  if (stream.index == 0) {
    checked(result);
    ++frames_;
    // A player is waiting for it, and Matroska would hold it back until its cluster is full.
    if (coded.codec_id == AV_CODEC_ID_RAWVIDEO && !file_.seekable())
      checked(av_write_frame(context_.get(), nullptr));
  } else if (result != AVERROR_INVALIDDATA) {
    checked(result, "write one of the tracks (--no-audio or --map leaves it out)");
  } else {
    notice_once(lane,
                std::string("leaving out packets that are not valid ") + avcodec_get_name(coded.codec_id));
  }
}

}  // namespace nvc::libav
