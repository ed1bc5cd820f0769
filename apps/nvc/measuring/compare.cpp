#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/eval/dataset.h"
#include "apps/eval/report/export.h"
#include "apps/eval/report/tables.h"
#include "apps/eval/system/files.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/measuring/measuring.h"
#include "io/parse.h"

namespace nvc::cli {
namespace {

std::string describe(const FrameLayout& layout) {
  return fmt::format("{}x{} at {} bits", layout.width, layout.height, layout.bit_depth);
}

class Compare final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("REFERENCE", "", "The original video", text_into(reference_), Count::kRequired);
    arguments.value("DISTORTED", "", "The video to score; either may be - for standard input",
                    text_into(distorted_), Count::kRequired);
    declare_input(arguments, reader_options_);
    declare_metrics(arguments, metrics_, ffmpeg_);
    arguments.value("--threads", "N", "CPU threads (default: all)", integer_into(threads_, 1, kMaxThreads));
    declare_json(arguments, json_);
    arguments.footer("Frames are paired by index, so both videos must have the same number.");
  }

  void run() override {
    if (reference_ == "-" && distorted_ == "-")
      throw Error(ErrorKind::kUsage, "only one video can be standard input");
    VideoReader reference(reference_, options_for(reference_));
    const FrameLayout layout = reference.format().layout;
    VideoReader distorted(distorted_, options_for(distorted_, reference.format()));
    if (distorted.format().layout != layout) {
      throw Error(ErrorKind::kFailed, fmt::format("{} is {} but {} is {}", reference_, describe(layout),
                                                  distorted_, describe(distorted.format().layout)));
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
    ReaderOptions options = eval::options_for_file(path, reader_options_);
    if (lowercase_extension(path) != ".yuv") return options;
    if (like && !options.raw_size && !parse_raw_name(path).raw_size) {
      options.raw_size = {like->layout.width, like->layout.height};
      if (reader_options_.raw_pixel_format.empty())
        options.raw_pixel_format = eval::Ffmpeg::pixel_format(like->layout);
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
    const FrameLayout layout = reference.format().layout;
    const std::vector<eval::Scores> frames = meter.measure(
        layout, {reference_, [&] { return reference.read(); }},
        {distorted_, [&] { return distorted.read(); }}, reference.expected_frames().value_or(0));
    print(json_ ? eval::scores_json(layout, meter.methods(), frames)
                : eval::as_text(eval::scores_table(frames)));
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
