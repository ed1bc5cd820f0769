#include <fmt/core.h>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/nvc/coding/rate_arguments.h"
#include "apps/nvc/coding/stream_recorder.h"

namespace nvc::cli {
namespace {

class Encode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("INPUT", "", "A video, raw YUV, or - for standard input", text_into(input_),
                    Count::kRequired);
    declare_output(arguments, "The .nvc stream, or - for standard output", output_);
    rate_.declare(arguments);
    Arguments recording = arguments.recorded_in(coding_given_);
    declare_coding(recording, coding_);
    arguments.value("--keyframe-every", "N",
                    "Also make each multiple of N a keyframe, whatever the scene cuts",
                    integer_into(options_.keyframe_every, 1, INT32_MAX));
    declare_input(arguments, reader_options_);
    arguments.value("--recon", "FILE", "Also write what a decoder will give, as .y4m or .yuv",
                    text_into(recon_));
    arguments.flag("--no-audio", "Leave the audio out; it is otherwise copied", no_audio_);
    arguments.flag("--embed-model", "Put the model into the stream, so that it decodes without --model",
                   options_.embed_model);
    engine_.declare(arguments);
    declare_overwrite(arguments, overwrite_);
  }

  void run() override {
    check_paths();
    rate_.check(input_);
    reader_options_.keep_audio = !no_audio_;
    VideoReader reader(input_, reader_options_);
    OutputFile file(output_, {.overwrite = overwrite_});
    const auto recon =
        recon_.empty() ? nullptr : open_video_writer(recon_, reader.format(), {overwrite_, notice});
    const LibraryEngine engine = open_engine(engine_);

    const Stopwatch clock;
    options_.encoder = library_options(coding_given_) + rate_.library_options();
    StreamRecorder recorder(engine, reader, options_, file, recon.get());
    if (rate_.has_two_passes()) run_first_pass(recorder);
    const Recording end = recorder.record();
    file.commit();
    if (recon) recon->finish(reader.last_duration());

    const double duration =
        static_cast<double>(end.last_timestamp + reader.last_duration()) * reader.format().time_base.value();
    const bool more_than_video = options_.embed_model || !reader.audio_tracks().empty();
    const std::string summary =
        fmt::format("{}: {}, {} bytes, {:.1f} kb/s{}{}; encoded at {:.1f} fps on {}", file.name(),
                    count_of(end.frames, "frame"), end.bytes,
                    kilobits_per_second(more_than_video ? end.video_bytes : end.bytes, duration),
                    more_than_video ? " of video" : "", rate_.target_text(),
                    static_cast<double>(end.frames) / clock.seconds(), engine.info.device);
    notice(interrupted() ? "interrupted; the shorter stream is in " + summary : summary);
    if (end.damage) {
      throw Error(ErrorKind::kDamaged, fmt::format("{}; {} kept in {}", end.damage->what(),
                                                   count_of(end.frames, "frame"), file.name()));
    }
  }

 private:
  void check_paths() const {
    refuse_same_file(input_, output_);
    check_stream_name(output_);
    if (recon_.empty()) return;
    refuse_same_file(input_, recon_);
    refuse_same_output(output_, recon_);
  }

  void run_first_pass(StreamRecorder& recorder) const {
    ReaderOptions options = reader_options_;
    options.on_notice = ignore_notice;  // the second pass gives the same ones
    options.keep_audio = false;
    VideoReader reader(input_, options);
    recorder.rehearse(reader);
  }

  std::string input_;
  std::string output_;
  std::string recon_;
  bool overwrite_ = false;
  bool no_audio_ = false;
  RecorderOptions options_;
  ReaderOptions reader_options_;
  EncoderOptions coding_;
  std::vector<std::string> coding_given_;
  RateArguments rate_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_encode_command() { return std::make_unique<Encode>(); }

}  // namespace nvc::cli
