#include "io/video_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "io/file_error.h"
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
                                         const ReaderOptions& options) {
  if (files.front() != path) return open_libav_source(path, nullptr, files, options);
  auto file = std::make_unique<InputFile>(path, options.cancel);
  if (file->peek(1).empty()) throw file_error(file->name(), "is empty");

  const bool y4m = file->peek(kY4mMagic.size()) == kY4mMagic;
  const bool described_as_raw = options.raw_size || !options.raw_pixel_format.empty();
  if (!y4m && !starts_like_container(*file) && (described_as_raw || lowercase_extension(path) == ".yuv"))
    return open_raw_source(std::move(file), options);
  if (described_as_raw)
    options.on_notice(file->name() + ": is not raw YUV, so --size and --pix-fmt do not apply");
  return y4m ? open_y4m_source(std::move(file), options)
             : open_libav_source(path, std::move(file), {}, options);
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
      options_(options),
      files_(input_files(path)),
      source_(open_source(path, files_, options)),
      format_(source_->format()),
      allocate_(make_recycling_allocator()),
      metadata_(source_->metadata()) {
  if (const auto rate = options.frame_rate) {
    format_.frame_rate = *rate;
    format_.time_base = {rate->den, rate->num};
  }
  if (format_.field_order == FieldOrder::kTopFirst || format_.field_order == FieldOrder::kBottomFirst)
    options.on_notice(name_ + ": is interlaced; each pair of fields is coded as one frame");
  for (std::string& file : source_->other_files()) files_.push_back(std::move(file));
  for (Track& track : metadata_.tracks) {
    if (track.kind == TrackKind::kFrameData) track.time_base = format_.time_base;
  }
  cutter_ = std::make_unique<TrackCutter>(metadata_.tracks, source_->packets(), format_.time_base);
  if (metadata_.chapters.empty() || !skip_to_first_frame()) return;
  const std::int64_t zero = source_->next_time().value_or(0);
  for (Chapter& chapter : metadata_.chapters) {
    const std::int64_t shift = rescale_time(zero, format_.time_base, chapter.time_base);
    chapter.start -= shift;
    chapter.end -= shift;
  }
}

VideoReader::~VideoReader() = default;

std::optional<std::int64_t> VideoReader::expected_frames() const {
  const auto frames = source_->expected_frames();
  if (!frames) return options_.max_frames;
  return std::clamp<std::int64_t>(*frames - options_.first_frame, 0, options_.max_frames.value_or(*frames));
}

std::int64_t VideoReader::last_duration() const { return options_.frame_rate ? 1 : source_->last_duration(); }

bool VideoReader::cancelled() const { return options_.cancel != nullptr && *options_.cancel; }

std::optional<Frame> VideoReader::read() {
  const bool at_limit = frames_ == options_.max_frames;
  if (!ended_ && !at_limit && skip_to_first_frame() && !cancelled()) {
    if (Frame frame = allocate_(format_.layout); source_->read(frame)) {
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
  if (!std::exchange(ended_, true) && frames_ > 0) end_tracks(at_limit);
  if (!cancelled()) report_end();
  return std::nullopt;
}

bool VideoReader::skip_to_first_frame() {
  for (; skipped_ < options_.first_frame; ++skipped_) {
    const auto time = cancelled() ? std::nullopt : source_->skip();
    if (!time) return false;
    cutter_->start_at(*time);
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
void VideoReader::end_tracks(bool at_limit) {
  if (cancelled()) return cutter_->end_at(last_time_ + last_duration());
  if (!at_limit || options_.frame_rate) return;
  if (const auto end = source_->next_time()) {
    source_->read_tracks_until(*end);
    cutter_->end_at(*end);
  }
}

std::vector<TrackPacket> VideoReader::take_packets() {
  if (frames_ == 0) return {};
  // Sound must not be given out before it is known whether the range ends inside it.
  return cutter_->take(ended_ ? kMaxTime : last_time_, options_.max_frames.has_value(), zero_);
}

void VideoReader::report_end() const {
  // A source reads ahead, and may know of damage past the limit.
  const auto& damage = source_->damage();
  if (damage && (frames_ != options_.max_frames || damage->frames_before < skipped_ + frames_))
    throw file_error(name_, damage->cause, frames_ > 0 ? ErrorKind::kDamaged : ErrorKind::kFailed);
  if (frames_ > 0) return;
  if (skipped_ == 0) throw file_error(name_, "has no frames");
  throw file_error(name_, fmt::format("has no frame {}; its last is {}", options_.first_frame, skipped_ - 1));
}

}  // namespace nvc
