#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/coding/track_choice.h"
#include "apps/nvc/commands.h"
#include "io/output_file.h"
#include "io/privacy.h"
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
      if (writer.file().seekable()) frames = writer.end_early();
    } catch (const Error&) {
      throw Error(failure);
    }
    if (frames == 0) throw;
    fail_keeping(writer.file(), frames, failure);
  }
}

class Decode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    declare_output(arguments, "A .y4m, .yuv, .mp4 or .mkv file, or - for Y4M on standard output", output_);
    declare_frame_range(arguments, first_, limit_);
    tracks_.declare(arguments);
    engine_.declare(arguments);
    declare_overwrite(arguments, overwrite_);
    arguments.footer("Y4M and YUV hold the exact pictures. MP4 and MKV are encoded again, at high quality.");
  }

  void run() override {
    refuse_same_file(input_, output_);
    engine_.protect_model(output_);
    StreamFile stream(input_);
    WriterOptions options{.overwrite = overwrite_,
                          .on_notice = notice,
                          .metadata = stream.header().metadata,
                          .threads = engine_.threads()};
    const auto numbers = tracks_.apply(options.metadata);
    const auto writer = open_video_writer(output_, stream.header().format, options);
    const Engine engine = stream.open_engine(engine_);
    const auto write_packet = [&](TrackPacket packet) {
      if (const auto number = numbers[packet.track]) {
        packet.track = *number;
        if (tracks_.no_metadata) strip_private(packet.side_data);
        writer->write_packet(packet);
      }
    };
    DecodeResult result;
    keeping_written_frames(*writer, [&] {
      result = stream.decode(
          engine, {first_, limit_ ? first_ + *limit_ : FrameRange().end},
          [&](const Frame& frame) { writer->write(frame); },
          options.metadata.tracks.empty() ? TrackSink() : write_packet);
    });

    if (result.frames == 0) throw_if_interrupted();
    if (result.frames == result.concealed && result.damage)
      throw Error(ErrorKind::kDamaged, *result.damage + "; no frame could be decoded");
    const bool is_shorter = interrupted();
    if (is_shorter) writer->file().spare_older_file();
    keeping_written_frames(*writer, [&] { writer->finish(result.last_duration); });
    const std::string& name = writer->file().name();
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
  std::string input_;
  std::string output_;
  std::int64_t first_ = 0;
  std::optional<std::int64_t> limit_;
  bool overwrite_ = false;
  TrackChoice tracks_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_decode_command() { return std::make_unique<Decode>(); }

}  // namespace nvc::cli
