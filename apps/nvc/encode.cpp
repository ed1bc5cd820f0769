#include <fmt/core.h>

#include "apps/nvc/command.h"
#include "apps/nvc/console.h"
#include "apps/nvc/interrupt.h"
#include "apps/nvc/options.h"
#include "apps/nvc/rate_arguments.h"
#include "apps/nvc/stream_file.h"
#include "codec/stream_writer.h"
#include "io/output_file.h"
#include "io/video_writer.h"

namespace nvc::cli {
namespace {

struct InputEnd {
  std::int64_t frames = 0;
  std::int64_t last_timestamp = 0;
  std::optional<Error> damage;
};

// Damage ends the input, not the encode.
std::optional<Frame> read_frame(VideoReader& reader, InputEnd& end) {
  try {
    return reader.read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    end.damage = error;
    return std::nullopt;
  }
}

class Encode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("INPUT", "", "A video, raw YUV, or - for standard input", text_into(input_),
                    Count::kRequired);
    declare_output(arguments, "The .nvc stream, or - for standard output", output_);
    rate_.declare(arguments, options_);
    declare_coding(arguments, options_);
    declare_input(arguments, reader_options_);
    arguments.value("--recon", "FILE", "Also write what a decoder will give, as .y4m or .yuv",
                    text_into(recon_));
    arguments.flag("--no-audio", "Leave the audio out; it is otherwise copied", no_audio_);
    arguments.flag("--embed-model", "Put the model into the stream, so that it decodes without --model",
                   embed_model_);
    engine_.declare(arguments);
    declare_overwrite(arguments, overwrite_);
  }

  void run() override {
    check_paths();
    rate_.check(options_, input_);
    reader_options_.keep_audio = !no_audio_;
    VideoReader reader(input_, reader_options_);
    OutputFile file(output_, {.overwrite = overwrite_});
    const auto recon =
        recon_.empty() ? nullptr : open_video_writer(recon_, reader.format(), {overwrite_, notice});
    const Engine engine = engine_.open();
    read_into_host_memory_of(engine.device(), reader);

    const Stopwatch clock;
    rate_.run_first_pass(engine, input_, reader_options_, options_);
    StreamWriter container([&](auto bytes) { file.write(bytes); },
                           {engine.model_hash(), reader.format(), reader.audio_tracks()},
                           embed_model_ ? engine_.model_file() : std::vector<std::uint8_t>());
    const InputEnd end = encode(engine, reader, container, recon.get());
    if (end.frames == 0) throw Interrupted();
    container.finish(reader.last_duration());
    file.commit();
    if (recon) recon->finish(reader.last_duration());

    const double duration =
        static_cast<double>(end.last_timestamp + reader.last_duration()) * reader.format().time_base.value();
    const bool more_than_video = embed_model_ || !reader.audio_tracks().empty();
    const std::string summary = fmt::format(
        "{}: {}, {} bytes, {:.1f} kb/s{}{}; encoded at {:.1f} fps on {}", file.name(),
        count_of(end.frames, "frame"), container.bytes_written(),
        kilobits_per_second(more_than_video ? container.video_bytes() : container.bytes_written(), duration),
        more_than_video ? " of video" : "", target_text(options_),
        static_cast<double>(end.frames) / clock.seconds(), engine.device().name());
    notice(interrupted() ? "interrupted; the shorter stream is in " + summary : summary);
    if (end.damage) {
      throw Error(ErrorKind::kDamaged, fmt::format("{}; {} kept in {}", end.damage->what(),
                                                   count_of(end.frames, "frame"), file.name()));
    }
  }

 private:
  void check_paths() const {
    refuse_same_file(input_, output_);
    StreamFile::check_output_name(output_);
    if (recon_.empty()) return;
    refuse_same_file(input_, recon_);
    refuse_same_output(output_, recon_);
  }

  InputEnd encode(const Engine& engine, VideoReader& reader, StreamWriter& container,
                  VideoWriter* recon) const {
    Progress progress("encoding", reader.expected_frames());
    const auto write_packet = [&](const Packet& packet) {
      container.write(packet);
      const double seconds =
          static_cast<double>(container.frames_written()) / reader.format().frame_rate.value();
      progress.update(container.frames_written(), kilobits_per_second(container.video_bytes(), seconds));
    };
    FrameSink write_recon;
    if (recon != nullptr) write_recon = [recon](const Frame& frame) { recon->write(frame); };

    Encoder encoder(engine, reader.format(), options_, write_packet, write_recon);
    InputEnd end;
    while (const auto frame = read_frame(reader, end)) {
      container.announce(frame->timestamp);
      container.add_audio(reader.take_audio());
      encoder.send(*frame);
      ++end.frames;
      end.last_timestamp = frame->timestamp;
    }
    if (interrupted() && end.frames > container.frames_written())
      notice("finishing the frames already read; interrupt again to quit and keep nothing");
    container.add_audio(reader.take_audio());
    encoder.finish();
    return end;
  }

  std::string input_;
  std::string output_;
  std::string recon_;
  bool overwrite_ = false;
  bool no_audio_ = false;
  bool embed_model_ = false;
  ReaderOptions reader_options_;
  EncoderOptions options_;
  RateArguments rate_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_encode_command() { return std::make_unique<Encode>(); }

}  // namespace nvc::cli
