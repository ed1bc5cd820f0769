#include "io/video_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/frame_rate.h"
#include "io/libav.h"
#include "io/parse.h"
#include "io/y4m_header.h"

namespace nvc {
namespace {

// What changes the look of the picture and has no place in Y4M or raw YUV.
std::vector<std::string_view> metadata_lost(const VideoFormat& format, bool y4m) {
  std::vector<std::string_view> lost;
  if (format.orientation != Orientation{}) lost.emplace_back("rotation");
  ColorDescription kept;
  if (y4m || format.color.range != ColorRange::kFull) kept.range = format.color.range;
  if (format.color != kept) lost.emplace_back("colour tags");
  if (format.mastering_display || format.content_light) lost.emplace_back("HDR10 metadata");
  const Rational aspect = format.sample_aspect;
  if (!y4m && aspect.num != 0 && aspect.num != aspect.den) lost.emplace_back("aspect ratio");
  return lost;
}

class RawWriter final : public VideoWriter {
 public:
  RawWriter(const std::string& path, bool y4m, const VideoFormat& format, const WriterOptions& options)
      : file_(path, {.overwrite = options.overwrite}),
        y4m_(y4m),
        format_(format),
        on_notice_(options.on_notice) {
    auto lost = metadata_lost(format, y4m);
    const std::vector<Track>& tracks = options.metadata.tracks;
    const auto sounds = std::ranges::count(tracks, TrackKind::kAudio, &Track::kind);
    if (sounds < std::ssize(tracks) || !options.metadata.video.side_data.empty())
      lost.emplace_back("other tracks or side data");
    if (sounds > 0) lost.emplace_back("audio");
    if (!lost.empty()) {
      on_notice_(fmt::format("{}: {} cannot hold the video's {}; MP4 can", file_.name(),
                             y4m ? "Y4M" : "raw YUV", fmt::join(lost, ", ")));
    }
  }

  [[nodiscard]] OutputFile& file() override { return file_; }

  void write(const Frame& frame) override {
    if (frames_ == 0) start(frame.timestamp);
    seconds_ = (static_cast<double>(frame.timestamp) - first_timestamp_) * format_.time_base.value();
    if (std::abs(seconds_ * format_.frame_rate.value() - static_cast<double>(frames_)) > 0.5 &&
        !std::exchange(uneven_, true))
      on_notice_(file_.name() + ": cannot hold the video's uneven frame times; MP4 and MKV can");
    if (y4m_) file_.write("FRAME\n");
    file_.write(std::span(frame.data(), frame.layout.bytes()));
    ++frames_;
    whole_bytes_ = file_.size();
  }

  void finish(std::int64_t last_duration) override {
    if (frames_ == 0) start(0);
    if (y4m_ && file_.seekable()) keep_length(last_duration);
    file_.commit();
  }

  std::int64_t end_early() override {
    file_.replace_end(whole_bytes_, {});
    return frames_;
  }

 private:
  // Not in the constructor: a pipe should get nothing from a run that fails before its first frame.
  void start(std::int64_t timestamp) {
    first_timestamp_ = static_cast<double>(timestamp);
    if (y4m_) file_.write(make_y4m_header(format_));
  }

  // The nominal rate need not be the mean of a range of frames, or of joined streams.
  void keep_length(std::int64_t last_duration) {
    const double last = last_duration > 0 ? static_cast<double>(last_duration) * format_.time_base.value()
                                          : 1 / format_.frame_rate.value();
    VideoFormat truth = format_;
    truth.frame_rate = mean_frame_rate(frames_, seconds_ + last, format_.frame_rate);
    if (truth == format_) return;
    const std::size_t old_bytes = make_y4m_header(format_).size();
    std::string header = make_y4m_header(truth);
    header.insert(header.find(" F") + 2, old_bytes - std::min(old_bytes, header.size()), '0');
    file_.replace_start(old_bytes, header);
    whole_bytes_ = file_.size();
  }

  OutputFile file_;
  bool y4m_;
  VideoFormat format_;
  NoticeSink on_notice_;
  std::int64_t frames_ = 0;
  std::int64_t whole_bytes_ = 0;  // up to the end of the last whole frame
  double first_timestamp_ = 0;
  double seconds_ = 0;  // from the first frame to the last
  bool uneven_ = false;
};

}  // namespace

std::unique_ptr<VideoWriter> open_video_writer(const std::string& path, const VideoFormat& format,
                                               const WriterOptions& options) {
  const std::string extension = lowercase_extension(path);
  if (extension == ".mp4") return open_libav_writer(path, "mp4", format, options);
  if (extension == ".mkv") return open_libav_writer(path, "matroska", format, options);
  std::error_code ignored;
  const bool stream = path == "-" || path == "/dev/stdout" || std::filesystem::is_other(path, ignored);
  if (extension != ".y4m" && extension != ".yuv" && !stream)
    throw file_error(path, "the name must end in .y4m, .yuv, .mp4 or .mkv", ErrorKind::kUsage);
  return std::make_unique<RawWriter>(path, extension != ".yuv", format, options);
}

}  // namespace nvc
