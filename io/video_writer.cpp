#include "io/video_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/frame_rate.h"
#include "io/image_sequence.h"
#include "io/libav.h"
#include "io/parse.h"
#include "io/pixel_format.h"
#include "io/y4m_header.h"

namespace nvc {
namespace {

// What changes the look of the picture and has no place in Y4M or raw YUV.
std::vector<std::string_view> metadata_lost(const VideoFormat& format, bool y4m) {
  std::vector<std::string_view> lost;
  if (format.orientation != Orientation{}) lost.emplace_back("rotation");
  ColorDescription kept;
  if (y4m || format.color.range != ColorRange::kFull) kept.range = format.color.range;
  if (format.layout.chroma == ChromaFormat::kRgb) kept = {format.color.range, 2, 2, kIdentityMatrix};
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
        format_(converted_format(format, choose_layout(format.layout, options))),
        convert_(make_frame_converter(file_.name(), format, format_)),
        on_notice_(options.on_notice) {
    if (!y4m) choose_packing(options.pixel_format);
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

  [[nodiscard]] std::string name() const override { return file_.name(); }

  void write(const Frame& frame) override {
    if (frames_ == 0) start(frame.timestamp);
    seconds_ = (static_cast<double>(frame.timestamp) - first_timestamp_) * format_.time_base.value();
    if (std::abs(seconds_ * format_.frame_rate.value() - static_cast<double>(frames_)) > 0.5 &&
        !std::exchange(uneven_, true))
      on_notice_(file_.name() + ": cannot hold the video's uneven frame times; MP4 and MKV can");
    const Frame converted = convert_(frame);
    if (y4m_) file_.write("FRAME\n");
    pack_ ? file_.write(pack_(converted))
          : file_.write(std::span(converted.data(), converted.layout.bytes()));
    ++frames_;
    whole_bytes_ = file_.size();
  }

  void finish(std::int64_t last_duration, bool is_shorter) override {
    if (frames_ == 0) start(0);
    if (y4m_ && file_.seekable()) keep_length(last_duration);
    file_.commit(is_shorter);
  }

  std::int64_t keep_written_frames() override {
    if (!file_.seekable() || frames_ == 0) return 0;
    file_.replace_end(whole_bytes_, {});
    file_.commit(true);
    return frames_;
  }

 private:
  [[nodiscard]] FrameLayout choose_layout(const FrameLayout& own, const WriterOptions& options) const {
    const FrameLayout wanted = options.pixel_format.empty() ? own : named_layout(options.pixel_format, own);
    const FrameLayout layout = y4m_ ? y4m_layout(wanted) : wanted;
    if (layout == wanted) return layout;
    const std::string lack =
        fmt::format("Y4M cannot hold {}, as PNG, MKV and raw YUV can", pixel_format_name(wanted));
    if (options.lossless || !options.pixel_format.empty())
      throw file_error(file_.name(), lack, ErrorKind::kUsage);
    options.on_notice(
        fmt::format("{}: {}; converting it to {}", file_.name(), lack, pixel_format_name(layout)));
    return layout;
  }

  // A raw file says nothing of itself.
  void choose_packing(std::string pixel_format) {
    const FrameLayout& layout = format_.layout;
    if (pixel_format.empty()) pixel_format = pixel_format_name(layout);
    // FFmpeg has grey with alpha only at 8 and 16 bits.
    if (layout.planes() == 2 && layout.bit_depth % 8 != 0) pixel_format = "ya16le";
    if (!planar_layout(pixel_format)) pack_ = make_raw_packer(file_.name(), pixel_format, format_);
    on_notice_(fmt::format("{}: raw frames of {}x{} {} at {:.5g} fps", file_.name(), layout.width,
                           layout.height, pixel_format, format_.frame_rate.value()));
  }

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
  VideoFormat format_;  // of what is written
  FrameConverter convert_;
  RawPacker pack_;
  NoticeSink on_notice_;
  std::int64_t frames_ = 0;
  std::int64_t whole_bytes_ = 0;  // up to the end of the last whole frame
  double first_timestamp_ = 0;
  double seconds_ = 0;  // from the first frame to the last
  bool uneven_ = false;
};

std::string container_of(const std::string& path) {
  const std::string extension = lowercase_extension(path);
  if (extension == ".jpeg") return "jpg";
  for (const std::string_view name : split_words(kContainerNames, "|")) {
    if (extension == "." + std::string(name)) return std::string(name);
  }
  std::error_code ignored;
  if (path == "-" || path == "/dev/stdout" || std::filesystem::is_other(path, ignored)) return "y4m";
  throw file_error(path, "the name must end in .y4m, .yuv, .mp4, .mkv, .png or .jpg", ErrorKind::kUsage);
}

}  // namespace

std::unique_ptr<VideoWriter> open_video_writer(const std::string& path, const VideoFormat& format,
                                               const WriterOptions& options) {
  const std::string container = options.container.empty() ? container_of(path) : options.container;
  if (container == "mp4") return open_libav_writer(path, "mp4", format, options);
  if (container == "mkv") return open_libav_writer(path, "matroska", format, options);
  if (!options.codec.empty() || options.crf)
    throw file_error(path, "--codec and --crf are for MP4 and MKV", ErrorKind::kUsage);
  if (container == "y4m" || container == "yuv")
    return std::make_unique<RawWriter>(path, container == "y4m", format, options);
  const bool is_limited = format.color.range == ColorRange::kLimited;
  const bool fits_png = !format.layout.is_chroma(1) && !is_limited;
  if (options.lossless && (container == "jpg" || (!fits_png && options.pixel_format.empty()))) {
    throw file_error(path,
                     fmt::format("this kind of image cannot hold {}{} exactly",
                                 is_limited ? "limited-range " : "", pixel_format_name(format.layout)),
                     ErrorKind::kUsage);
  }
  return open_image_writer(path, container == "png", format, options);
}

std::vector<std::string> output_files(const std::string& path) {
  const auto pattern = ImagePattern::parse(path);
  std::vector<std::string> files = pattern ? pattern->files() : std::vector<std::string>();
  files.push_back(path);
  return files;
}

}  // namespace nvc
