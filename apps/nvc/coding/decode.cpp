#include <fmt/core.h>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_player.h"
#include "io/output_file.h"
#include "io/video_writer.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

class Decode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    declare_output(arguments, "A .y4m, .yuv, .mp4 or .mkv file, or - for Y4M on standard output", output_);
    declare_frame_range(arguments, first_, limit_);
    arguments.flag("--no-audio", "Leave the audio out of MP4 and MKV", no_audio_);
    engine_.declare(arguments);
    declare_overwrite(arguments, overwrite_);
    arguments.footer("Y4M and YUV hold the exact pictures. MP4 and MKV are encoded again, at high quality.");
  }

  void run() override {
    refuse_same_file(input_, output_);
    std::unique_ptr<VideoWriter> writer;
    TrackSink write_audio;
    if (!no_audio_) write_audio = [&](const TrackPacket& packet) { writer->write_audio(packet); };
    StreamPlayer stream(input_, write_audio);
    WriterOptions options{overwrite_, notice};
    if (!no_audio_) options.audio = stream.audio_tracks();
    writer = open_video_writer(output_, stream.format(), options);
    const LibraryEngine engine = stream.open_engine(engine_);
    const DecodeResult result = stream.decode(
        engine, [&](const Frame& frame) { writer->write(frame); }, first_, limit_);

    if (result.frames == 0) throw_if_interrupted();
    if (result.frames == 0 && result.damage)
      throw Error(ErrorKind::kDamaged, *result.damage + "; no frame could be decoded");
    writer->finish(result.last_duration);
    const std::string name = output_ == "-" ? "standard output" : output_;
    const std::string frames = count_of(result.frames, "frame");
    if (result.damage)
      throw Error(ErrorKind::kDamaged, fmt::format("{}; {} kept in {}", *result.damage, frames, name));
    notice(fmt::format("{}{}: {}; decoded at {:.1f} fps on {}",
                       interrupted() ? "interrupted; the shorter video is in " : "", name, frames,
                       static_cast<double>(result.frames) / result.seconds, engine.info.device));
  }

 private:
  std::string input_;
  std::string output_;
  std::int64_t first_ = 0;
  std::optional<std::int64_t> limit_;
  bool overwrite_ = false;
  bool no_audio_ = false;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_decode_command() { return std::make_unique<Decode>(); }

}  // namespace nvc::cli
