#include "io/video_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "io/file_error.h"
#include "io/frame_rate.h"
#include "io/libav.h"
#include "io/parse.h"
#include "io/track_cutter.h"
#include "io/y4m_header.h"

namespace nvc {
namespace {

// Fresh pages cost more than reading a frame into them. All frames must have one layout.
FrameAllocator make_recycling_allocator() {
  struct Pool {
    std::mutex mutex;
    std::vector<Frame> idle;
  };
  return [pool = std::make_shared<Pool>()](const FrameLayout& layout) {
    const std::lock_guard lock(pool->mutex);
    if (pool->idle.empty()) pool->idle.push_back(Frame::allocate(layout));
    const Frame owner = std::move(pool->idle.back());
    pool->idle.pop_back();
    const auto give_back = [pool, owner](void* /*samples*/) {
      const std::lock_guard relock(pool->mutex);
      pool->idle.push_back(owner);
    };
    return Frame{layout, std::shared_ptr<void>(owner.samples.get(), give_back)};
  };
}

bool starts_like_container(InputFile& file) {
  return starts_like_mp4(file) || file.peek(4) == "\x1A\x45\xDF\xA3" || file.peek(4) == "RIFF";
}

std::unique_ptr<FrameSource> open_source(const std::string& path, const std::vector<std::string>& files,
                                         const ReaderOptions& options, std::stop_token stop) {
  if (files.front() != path) return open_libav_source(path, nullptr, files, options);
  auto file = std::make_unique<InputFile>(path, options.cancel, std::move(stop));
  if (file->peek(1).empty()) throw file_error(file->name(), "is empty");

  const bool y4m = file->peek(kY4mMagic.size()) == kY4mMagic;
  const bool described_as_raw = options.raw_size || !options.raw_pixel_format.empty();
  if (!y4m && !starts_like_container(*file) && (described_as_raw || lowercase_extension(path) == ".yuv"))
    return open_raw_source(std::move(file), options);
  if (file->peek(4) == "\x8ANVC") throw file_error(file->name(), "is an nvc stream; decode it first");
  if (described_as_raw)
    options.on_notice(file->name() + ": is not raw YUV, so --size and --pix-fmt do not apply");
  return y4m ? open_y4m_source(std::move(file), options)
             : open_libav_source(path, std::move(file), {}, options);
}

// With a rate of the user's own, times are only counts of frames.
ReaderOptions with_times_as_frames(ReaderOptions options) {
  if (!options.frame_rate) return options;
  const Rational period{options.frame_rate->den, options.frame_rate->num};
  const TimeRange times = std::exchange(options.times, {});
  const std::int64_t first = first_tick_at(times.start, period);
  options.first_frame += first;
  if (times.duration) {
    const auto frames =
        std::max<std::int64_t>(first_tick_at(times.start + *times.duration, period) - first, 1);
    options.max_frames = std::min(frames, options.max_frames.value_or(frames));
  }
  return options;
}

// A filter gets the input's own pixel format.
ReaderOptions before_filter(ReaderOptions options) {
  if (options.filter.empty()) return options;
  options.convert.clear();
  options.max_bit_depth = 16;
  return options;
}

}  // namespace

void check_picture_size(const std::string& name, std::int64_t width, std::int64_t height) {
  if (std::min(width, height) >= 1 && std::max(width, height) <= kMaxPictureSide) return;
  throw file_error(name, fmt::format("the picture is {}x{}; each side must be from 1 to {}", width, height,
                                     kMaxPictureSide));
}

bool starts_like_mp4(InputFile& file) { return file.peek(8).ends_with("ftyp"); }

VideoReader::VideoReader(const std::string& path, const ReaderOptions& options)
    : name_(input_name(path)),
      options_(with_times_as_frames(options)),
      files_(input_files(path)),
      source_(open_source(path, files_, before_filter(options_), stop_.get_token())),
      format_(source_->format()),
      allocate_(make_recycling_allocator()),
      metadata_(source_->metadata()) {
  if (const auto rate = options.frame_rate) {
    format_.frame_rate = *rate;
    format_.time_base = {rate->den, rate->num};
  }
  for (std::string& file : source_->other_files()) files_.push_back(std::move(file));
  for (Track& track : metadata_.tracks) {
    if (track.kind == TrackKind::kFrameData) track.time_base = format_.time_base;
  }
  cutter_ = std::make_unique<TrackCutter>(metadata_.tracks, source_->packets(), format_.time_base);
  if (!metadata_.chapters.empty() && skip_to_first_frame()) {
    const std::int64_t zero = source_->next_time().value_or(0);
    for (Chapter& chapter : metadata_.chapters) {
      const std::int64_t shift = rescale_time(zero, format_.time_base, chapter.time_base);
      chapter.start -= shift;
      chapter.end -= shift;
    }
  }
  if (!options.filter.empty()) {
    filter_ = open_filter(name_, format_, options,
                          {[this, allocate = make_recycling_allocator()] { return read_range(allocate); },
                           [this] { return source_duration(); }});
  }
  if (format().field_order == FieldOrder::kTopFirst || format().field_order == FieldOrder::kBottomFirst)
    options.on_notice(name_ + ": is interlaced; each pair of fields is coded as one frame");
}

VideoReader::~VideoReader() = default;

const VideoFormat& VideoReader::format() const { return filter_ ? filter_->format() : format_; }

std::optional<std::int64_t> VideoReader::expected_frames() const {
  const double rate = format_.frame_rate.value();
  std::optional<double> frames;
  const auto at_most = [&](double limit) { frames = std::clamp(limit, 0.0, frames.value_or(1e15)); };
  if (const auto all = source_->expected_frames())
    at_most(static_cast<double>(*all - options_.first_frame) - options_.times.start * rate);
  if (options_.max_frames) at_most(static_cast<double>(*options_.max_frames));
  if (options_.times.duration) at_most(*options_.times.duration * rate);
  if (!frames) return std::nullopt;
  return std::llround(std::min(*frames * format().frame_rate.value() / rate, 1e15));
}

std::int64_t VideoReader::source_duration() const {
  return options_.frame_rate ? 1 : source_->last_duration();
}

std::int64_t VideoReader::last_duration() const {
  return filter_ ? filter_->last_duration() : source_duration();
}

bool VideoReader::cancelled() const {
  return (options_.cancel != nullptr && *options_.cancel) || stop_.stop_requested();
}

std::optional<Frame> VideoReader::read() {
  if (!filter_) return read_range(allocate_);
  Frame frame = allocate_(format().layout);
  return filter_->read(frame) ? std::optional(frame) : std::nullopt;
}

bool VideoReader::is_at_limit() {
  if (frames_ == options_.max_frames) return true;
  const TimeRange& times = options_.times;
  if (frames_ == 0 || !times.duration) return false;
  return source_->next_time() >=
         origin_.value_or(zero_) + first_tick_at(times.start + *times.duration, format_.time_base);
}

std::optional<Frame> VideoReader::read_range(const FrameAllocator& allocate) {
  at_limit_ = at_limit_ || (!ended_ && is_at_limit());
  if (!ended_ && !at_limit_ && skip_to_first_frame() && !cancelled()) {
    if (Frame frame = allocate(format_.layout); source_->read(frame)) {
      last_time_ = options_.frame_rate ? frames_ : frame.timestamp;
      if (frames_++ == 0) {
        zero_ = last_time_;
        if (skipped_ > 0) cutter_->start_at(zero_);
      }
      keep_frame_data(last_time_);
      frame.timestamp = last_time_ - zero_;
      return frame;
    }
  }
  if (!std::exchange(ended_, true) && frames_ > 0) end_tracks();
  if (!cancelled()) report_end();
  return std::nullopt;
}

bool VideoReader::skip_frame() {
  const auto time = cancelled() ? std::nullopt : source_->skip();
  if (!time) return false;
  cutter_->start_at(last_time_ = *time);
  ++skipped_;
  return true;
}

bool VideoReader::skip_to_first_frame() {
  while (skipped_ < options_.first_frame) {
    if (!skip_frame()) return false;
  }
  if (options_.times.start == 0 || frames_ > 0) return true;
  const bool is_new = !origin_;
  if (is_new) origin_ = source_->next_time().value_or(0);
  const std::int64_t start = *origin_ + first_tick_at(options_.times.start, format_.time_base);
  if (is_new) source_->approach(start, [&] { cutter_->start_at(start); });
  while (source_->next_time() < start) {
    if (!skip_frame()) return false;
  }
  return true;
}

void VideoReader::keep_frame_data(std::int64_t time) {
  // The source gives some only if it has the track, which is its last.
  if (auto side_data = source_->frame_data(); !side_data.empty()) {
    source_->packets().back().push(
        {.track = metadata_.tracks.size() - 1, .timestamp = time, .side_data = std::move(side_data)});
  }
}

// A range that reaches the last frame also has what follows it.
void VideoReader::end_tracks() {
  if (cancelled()) return cutter_->end_at(last_time_ + source_duration());
  if (!at_limit_ || options_.frame_rate) return;
  if (const auto end = source_->next_time()) {
    source_->read_tracks_until(*end);
    cutter_->end_at(*end);
  }
}

std::vector<TrackPacket> VideoReader::take_packets() {
  if (frames_ == 0) return {};
  // Sound must not be given out before it is known whether the range ends inside it.
  return cutter_->take(ended_ ? kMaxTime : last_time_, options_.max_frames || options_.times.duration, zero_);
}

void VideoReader::report_end() const {
  // A source reads ahead, and may know of damage past the limit.
  const auto& damage = source_->damage();
  if (damage && (!at_limit_ || damage->frames_before < skipped_ + frames_))
    throw file_error(name_, damage->cause, frames_ > 0 ? ErrorKind::kDamaged : ErrorKind::kFailed);
  if (frames_ > 0) return;
  if (skipped_ == 0) throw file_error(name_, "has no frames");
  if (origin_) {
    throw file_error(name_,
                     fmt::format("has no frame from {:g} s on; its last is at {:g} s", options_.times.start,
                                 static_cast<double>(last_time_ - *origin_) * format_.time_base.value()));
  }
  throw file_error(name_, fmt::format("has no frame {}; its last is {}", options_.first_frame, skipped_ - 1));
}

}  // namespace nvc
