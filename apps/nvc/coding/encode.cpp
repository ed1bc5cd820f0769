#include <fmt/core.h>

#include <utility>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/rate_arguments.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/coding/track_choice.h"
#include "apps/nvc/commands.h"
#include "codec/common/damage.h"
#include "codec/container/stream_writer.h"
#include "io/output_file.h"
#include "io/video_writer.h"

namespace nvc::cli {
namespace {

struct PassResult {
  std::int64_t video_bytes = 0;       // of the packets alone
  std::optional<std::string> damage;  // in the input; it ends the input, not the encode
  FirstPass first_pass;
};

// A full disk, or any other failure, must not cost the frames that are already in the file.
[[noreturn]] void keep_coded_frames(const StreamWriter& writer, OutputFile& file, const Error& failure) {
  const std::optional<EarlyEnd> end = file.seekable() ? writer.early_end() : std::nullopt;
  if (!end) throw Error(failure);
  try {
    file.replace_end(end->offset, end->record);
  } catch (const Error&) {
    notice(file.name() + ": cannot be closed, so it stays a cut stream, which decode reads");
  }
  fail_keeping(file, end->frames, failure);
}

class Encode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("INPUT", "", "A video, raw YUV, or - for standard input", text_into(input_),
                    Count::kRequired);
    declare_output(arguments, "The .nvc stream, or - for standard output", output_);
    rate_.declare(arguments);
    declare_coding(arguments, options_);
    arguments.value("--keyframe-every", "N",
                    "Also make each multiple of N a keyframe, whatever the scene cuts",
                    integer_into(keyframe_every_, 1, INT32_MAX));
    declare_input(arguments, reader_options_);
    arguments.value("--recon", "FILE", "Also write what a decoder will give, as .y4m or .yuv",
                    text_into(recon_path_));
    tracks_.declare(arguments);
    arguments.flag("--embed-model", "Put the model into the stream, so that it decodes without --model",
                   embed_model_);
    engine_.declare(arguments);
    declare_overwrite(arguments, overwrite_);
  }

  void run() override {
    check_paths({input_});
    rate_.check(input_);
    complete_options();
    VideoReader reader(input_, reader_options_);
    check_paths(reader.files());
    OutputFile file(output_, {.overwrite = overwrite_});
    auto recon =
        recon_path_.empty() ? nullptr : open_video_writer(recon_path_, reader.format(), {overwrite_, notice});
    const std::string& model_path = engine_.model_path();
    const auto own_model = model_path.empty() ? std::vector<std::uint8_t>() : read_model_file(model_path);
    const auto model = model_path.empty() ? default_model() : load_model(own_model, model_path);
    const Engine engine(engine_.open_device(), model);

    const Stopwatch clock;
    if (options_.record_first_pass) run_first_pass(engine);
    const auto model_file = model_path.empty() ? default_model_file() : own_model;
    StreamWriter writer([&](auto bytes) { file.write(bytes); },
                        {engine.model_hash(), reader.format(), reader.metadata()},
                        model_file.first(embed_model_ ? model_file.size() : 0));
    PassResult result;
    bool is_shorter = false;
    try {
      result = run_pass(engine, reader, writer, recon.get());
      writer.finish(reader.last_duration());
      is_shorter = interrupted();
      if (is_shorter) file.spare_older_file();
      file.commit();
    } catch (const Error& error) {
      recon.reset();
      keep_coded_frames(writer, file, error);
    }
    if (recon && is_shorter) recon->file().spare_older_file();
    if (recon) recon->finish(reader.last_duration());

    const std::int64_t frames = writer.container().frames_written();
    const std::int64_t bytes = writer.container().bytes_written();
    const bool more_than_video = embed_model_ || !reader.metadata().tracks.empty();
    if (recon && is_shorter) notice("the shorter reconstruction is in " + recon->file().name());
    const std::string summary =
        fmt::format("{}: {}, {} bytes, {:.1f} kb/s{}{}; encoded at {:.1f} fps on {}", file.name(),
                    count_of(frames, "frame"), bytes,
                    kilobits_per_second(more_than_video ? result.video_bytes : bytes, writer.seconds()),
                    more_than_video ? " of video" : "", rate_.target_text(),
                    static_cast<double>(frames) / clock.seconds(), engine.device().name());
    is_shorter ? report_error("interrupted; the shorter stream is in " + summary) : notice(summary);
    if (result.damage) {
      throw Error(ErrorKind::kDamaged,
                  fmt::format("{}; {} kept in {}", *result.damage, count_of(frames, "frame"), file.name()));
    }
  }

 private:
  void check_paths(const std::vector<std::string>& inputs) const {
    for (const std::string& output : {output_, recon_path_}) {
      if (output.empty()) continue;
      for (const std::string& input : inputs) refuse_same_file(input, output);
      engine_.protect_model(output);
    }
    check_stream_name(output_);
    if (!recon_path_.empty()) refuse_same_output(output_, recon_path_);
  }

  void complete_options() {
    options_.is_segment = keyframe_every_ > 0;
    reader_options_.keep_tracks = true;
    reader_options_.drop_audio = tracks_.no_audio;
    reader_options_.drop_metadata = tracks_.no_metadata;
    reader_options_.maps = tracks_.maps;
    reader_options_.threads = engine_.threads();
  }

  // The second pass meets the same notices and damage, and reports them.
  void run_first_pass(const Engine& engine) {
    ReaderOptions options = reader_options_;
    options.on_notice = ignore_notice;
    VideoReader reader(input_, options);
    StreamWriter writer([](auto /*bytes*/) { throw_if_interrupted(); },
                        {engine.model_hash(), reader.format(), reader.metadata()});
    options_.first_pass = run_pass(engine, reader, writer, nullptr).first_pass;
    options_.record_first_pass = false;
  }

  // An interruption ends the input.
  PassResult run_pass(const Engine& engine, VideoReader& reader, StreamWriter& writer,
                      VideoWriter* recon) const {
    PassResult result;
    Progress progress(options_.record_first_pass ? "first pass" : "encoding", reader.expected_frames());
    const auto write = [&](const Packet& packet) {
      writer.write(packet);
      result.video_bytes += std::ssize(packet.bytes);
      progress.update(writer.container().frames_written(),
                      kilobits_per_second(result.video_bytes, writer.seconds()));
    };
    Encoder encoder(engine, reader.format(), options_, write,
                    recon != nullptr ? FrameSink(std::bind_front(&VideoWriter::write, recon)) : FrameSink());
    read_into_host_memory_of(engine.device(), reader);
    std::int64_t frames = 0;
    for (;; ++frames) {
      std::optional<Frame> frame;
      result.damage = damage_in([&] { frame = reader.read(); });
      pass_on_tracks(reader, writer);
      if (!frame) break;
      if (keyframe_every_ > 0 && frames % keyframe_every_ == 0) encoder.force_keyframe();
      encoder.send(*frame);
    }
    if (frames == 0) throw Interrupted();
    if (interrupted() && frames > writer.container().frames_written())
      notice("finishing the frames already read; interrupt again to quit and keep nothing");
    encoder.finish();
    if (options_.record_first_pass) result.first_pass = encoder.first_pass();
    return result;
  }

  static void pass_on_tracks(VideoReader& reader, StreamWriter& writer) {
    for (std::vector<TrackPacket> batch; !(batch = reader.take_packets()).empty();) {
      for (TrackPacket& packet : batch) writer.add(std::move(packet));
    }
  }

  std::string input_;
  std::string output_;
  std::string recon_path_;
  bool overwrite_ = false;
  bool embed_model_ = false;
  int keyframe_every_ = 0;
  ReaderOptions reader_options_;
  EncoderOptions options_;
  RateArguments rate_{options_};
  TrackChoice tracks_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_encode_command() { return std::make_unique<Encode>(); }

}  // namespace nvc::cli
