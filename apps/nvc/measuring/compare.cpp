#include <fmt/core.h>

#include <tuple>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/eval/report/export.h"
#include "apps/eval/report/tables.h"
#include "apps/eval/system/files.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/measuring/measuring.h"
#include "io/libav.h"
#include "io/parse.h"
#include "io/pixel_format.h"
#include "io/video_files.h"

namespace nvc::cli {
namespace {

// That of the video that holds less, since the other was probably converted to it.
VideoFormat common_format(const VideoFormat& first, const VideoFormat& second) {
  const auto richness = [](const FrameLayout& layout) {
    return std::tuple(layout.chroma, layout.bit_depth, layout.alpha);
  };
  return richness(second.layout) < richness(first.layout) ? second : first;
}

eval::FrameStream frames_as(const VideoFormat& common, const std::string& name, VideoReader& reader) {
  const VideoFormat& own = reader.format();
  VideoFormat wanted = own;
  if (own.layout != common.layout) {
    notice(fmt::format("{}: converting {} to {}", name, pixel_format_name(own.layout),
                       pixel_format_name(common.layout)));
    wanted = converted_format(own, common.layout);
    if (common.color.range != ColorRange::kUnspecified) wanted.color.range = common.color.range;
    if (own.layout.chroma == ChromaFormat::kRgb && common.color.matrix != kUnspecifiedMatrix)
      wanted.color.matrix = common.color.matrix;
  }
  return {name, [&reader, convert = make_frame_converter(name, own, wanted)] {
            const std::optional<Frame> frame = reader.read();
            return frame ? std::optional(convert(*frame)) : std::nullopt;
          }};
}

class Compare final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("REFERENCE", "", "The original video", text_into(reference_), Count::kRequired);
    arguments.value("DISTORTED", "", "The video to score; either may be - for standard input",
                    text_into(distorted_), Count::kRequired);
    declare_input(arguments, reader_options_);
    declare_conversion(arguments, reader_options_);
    declare_metrics(arguments, metrics_, ffmpeg_);
    arguments.value("--threads", "N", "CPU threads (default: all)", integer_into(threads_, 1, kMaxThreads));
    declare_json(arguments, json_);
    arguments.footer(
        "Frames are paired by index, so both videos must have the same number.\n--filter applies to the "
        "reference alone, as it did in encode.");
  }

  void run() override {
    if (reference_ == "-" && distorted_ == "-")
      throw Error(ErrorKind::kUsage, "only one video can be standard input");
    reader_options_.max_bit_depth = 16;
    VideoReader reference(reference_, options_for(reference_));
    reader_options_.filter.clear();
    const FrameLayout layout = reference.format().layout;
    VideoReader distorted(distorted_, options_for(distorted_, reference.format()));
    const FrameLayout other = distorted.format().layout;
    if (other.width != layout.width || other.height != layout.height ||
        (other.is_basic() && layout.is_basic() && other != layout)) {
      throw Error(ErrorKind::kFailed, fmt::format("{} is {} but {} is {}", reference_, layout_text(layout),
                                                  distorted_, layout_text(other)));
    }
    try {
      measure(reference, distorted);
    } catch (const Error& error) {
      throw_if_interrupted();
      // Nothing is kept of a damaged input.
      throw Error(ErrorKind::kFailed, error.what());
    }
  }

 private:
  // A raw file of which nothing else is known is taken to be like the reference.
  [[nodiscard]] ReaderOptions options_for(const std::string& path,
                                          const std::optional<VideoFormat>& like = {}) const {
    ReaderOptions options = options_for_file(path, reader_options_);
    if (lowercase_extension(path) != ".yuv") return options;
    if (like && !options.raw_size && !parse_raw_name(path).raw_size) {
      options.raw_size = {like->layout.width, like->layout.height};
      if (reader_options_.raw_pixel_format.empty())
        options.raw_pixel_format = pixel_format_name(like->layout);
    }
    // The rate plays no part here, so the reader need not say that it assumes one.
    options.frame_rate = VideoFormat().frame_rate;
    return options;
  }

  void measure(VideoReader& reference, VideoReader& distorted) const {
    const eval::Monitor monitor = console_monitor();
    const eval::ScratchFolder scratch(std::filesystem::temp_directory_path());
    const eval::Ffmpeg ffmpeg(ffmpeg_, scratch.path(), monitor);
    const eval::Meter meter(metrics_, ffmpeg, threads_, monitor);
    const VideoFormat common = common_format(reference.format(), distorted.format());
    std::vector<eval::Scores> frames =
        meter.measure(common.layout, frames_as(common, reference_, reference),
                      frames_as(common, distorted_, distorted), reference.expected_frames().value_or(0));
    for (eval::Scores& frame : frames)
      frame.is_identical = frame.is_identical && reference.format().layout == distorted.format().layout;
    print(json_ ? eval::scores_json(common.layout, meter.methods(), frames)
                : eval::as_text(eval::scores_table(common.layout, frames)));
  }

  std::string reference_;
  std::string distorted_;
  ReaderOptions reader_options_;
  std::optional<eval::MetricChoice> metrics_;
  std::string ffmpeg_;
  int threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_compare_command() { return std::make_unique<Compare>(); }

}  // namespace nvc::cli
