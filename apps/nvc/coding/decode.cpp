#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/coding/track_choice.h"
#include "apps/nvc/commands.h"
#include "io/file_error.h"
#include "io/output_file.h"
#include "io/pixel_format.h"
#include "io/video_writer.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

// A full disk, or any other failure, must not cost the frames that are already in the file.
void keeping_written_frames(VideoWriter& writer, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& failure) {
    std::int64_t frames = 0;
    try {
      frames = writer.keep_written_frames();
    } catch (const Error&) {
      throw Error(failure);
    }
    if (frames == 0) throw;
    throw Error(failure.kind(),
                fmt::format("{}; {} kept in {}", failure.what(), count_of(frames, "frame"), writer.name()));
  }
}

class Decode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    declare_output(
        arguments,
        "A .y4m, .yuv, .mp4, .mkv, .png or .jpg file, images like f_%03d.png, or - for standard output",
        output_);
    declare_range(arguments, range_);
    arguments.value("--format", kContainerNames,
                    "The output's format (default: by its extension; y4m for a pipe)",
                    choice_into(options_.container, kContainerNames));
    arguments.value("--pix-fmt", "NAME", "Convert to this pixel format, like yuv420p or rgb24",
                    [this](const std::string& text) {
                      std::ignore = named_layout(text);
                      options_.pixel_format = text;
                    });
    arguments.value("--codec", kCodecNames, "For MP4 and MKV (default: h264, or hevc above 8 bits)",
                    choice_into(options_.codec, kCodecNames));
    arguments.value("--crf", "N",
                    "That codec's quality; lower is better (default: 14, or 12 for vp9 and av1)",
                    integer_into(options_.crf, 1, 63));
    arguments.flag("--lossless", "Write the exact pictures, or refuse", options_.lossless);
    tracks_.declare(arguments);
    engine_.declare(arguments);
    declare_overwrite(arguments, options_.overwrite);
    arguments.footer("Y4M and YUV hold the exact pictures. MP4 and MKV are encoded again, at high quality.");
  }

  void run() override {
    if (options_.lossless && options_.crf)
      throw Error(ErrorKind::kUsage, "give --crf or --lossless, not both");
    refuse_same_files({input_, engine_.model_path()}, output_files(output_));
    const auto copy = range_.has_times() ? copy_if_piped(input_) : nullptr;
    StreamFile stream(input_, copy.get());
    options_.metadata = stream.header().metadata;
    options_.threads = engine_.threads();
    const auto numbers = tracks_.apply(options_.metadata);
    const auto writer = open_video_writer(output_, stream.header().format, options_);
    if (writer->takes_one_frame()) limit_to_one_frame(stream);
    const FrameRange range = stream.frames_of(range_);
    const Engine engine = stream.open_engine(engine_);
    const TrackSink write_packet =
        tracks_.filter(numbers, [&](const TrackPacket& packet) { writer->write_packet(packet); });
    DecodeResult result;
    keeping_written_frames(*writer, [&] {
      result = stream.decode(
          engine, range, [&](const Frame& frame) { writer->write(frame); },
          options_.metadata.tracks.empty() ? TrackSink() : write_packet);
    });

    if (result.frames == 0) throw_if_interrupted();
    if (result.frames == result.concealed && result.damage)
      throw Error(ErrorKind::kDamaged, *result.damage + "; no frame could be decoded");
    const bool is_shorter = interrupted();
    keeping_written_frames(*writer, [&] { writer->finish(result.last_duration, is_shorter); });
    const std::string name = writer->name();
    const std::string frames = count_of(result.frames, "frame");
    if (result.damage) {
      const std::string held =
          result.concealed > 0 ? fmt::format(", {} of them concealed", result.concealed) : "";
      throw Error(ErrorKind::kDamaged,
                  fmt::format("{}; {} kept in {}{}", *result.damage, frames, name, held));
    }
    const std::string summary =
        fmt::format("{}: {}; decoded at {:.1f} fps on {}", name, frames,
                    static_cast<double>(result.frames) / result.seconds, engine.device().name());
    is_shorter ? report_error("interrupted; the shorter video is in " + summary) : notice(summary);
  }

 private:
  void limit_to_one_frame(StreamFile& stream) {
    if (range_.max_frames > 1 || range_.times.duration)
      throw file_error(output_, "holds one frame; name a series like f_%03d.png", ErrorKind::kUsage);
    const auto& end = stream.container().end();
    if (!range_.max_frames && range_.first_frame == 0 && !range_.has_times() &&
        (!end || end->shown_frames() > 1))
      notice(output_ +
             ": gets the first frame only; --seek picks another, and a name like f_%03d.png takes all");
    range_.max_frames = 1;
  }

  std::string input_;
  std::string output_;
  Range range_;
  WriterOptions options_{.on_notice = notice};
  TrackChoice tracks_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_decode_command() { return std::make_unique<Decode>(); }

}  // namespace nvc::cli
