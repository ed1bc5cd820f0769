#include <filesystem>

#include "apps/nvc/coding/track_choice.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/encoding/batch.h"
#include "apps/nvc/encoding/rate_arguments.h"
#include "io/file_error.h"
#include "io/parse.h"

namespace nvc::cli {
namespace {

class Encode final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value(
        "INPUT", "", "Videos, raw YUV, folders of videos, or - for standard input",
        [this](const std::string& text) { text_into(inputs_.emplace_back())(text); }, Count::kOneOrMore);
    declare_output(arguments, "The .nvc stream, - for standard output, or a folder for many", output_);
    Arguments recorded = arguments.recorded_in(settings_.given);
    declare_rate(recorded, settings_);
    declare_coding(recorded, settings_.encoder);
    recorded.value("--keyframe-every", "N",
                   "Also make each multiple of N a keyframe, whatever the scene cuts",
                   integer_into(settings_.keyframe_every, 1, INT32_MAX));
    declare_input(recorded, settings_.reader);
    declare_conversion(recorded, settings_.reader);
    tracks_.declare(recorded);
    recorded.flag("--embed-model", "Put the model into the stream, so that it decodes without --model",
                  settings_.embed_model);
    arguments.value("--recon", "FILE", "Also write what a decoder will give, in any of decode's formats",
                    text_into(settings_.recon_path));
    engine_.declare(arguments);
    declare_overwrite(arguments, settings_.overwrite);
    arguments.footer(
        "After a crash, the same command resumes. For a folder, it also skips what is finished.");
  }

  void run() override {
    check_rate(settings_, inputs_[0]);
    complete_settings();
    const auto is_folder = [](const std::string& path) {
      std::error_code ignored;
      return path != "-" && std::filesystem::is_directory(path, ignored);
    };
    if (inputs_.size() == 1 && !is_folder(inputs_[0]) && !is_folder(output_) && !output_.ends_with('/'))
      return encode_one(inputs_[0]);
    if (!is_folder(output_) && (output_ == "-" || lowercase_extension(output_) == ".nvc"))
      throw Error(ErrorKind::kUsage, "a folder or several inputs need a folder as the output");
    if (!is_folder(output_)) check_stream_name(output_);
    if (!settings_.recon_path.empty()) throw Error(ErrorKind::kUsage, "--recon is for a single stream");
    encode_batch(inputs_, output_, settings_, engine_);
  }

 private:
  void complete_settings() {
    ReaderOptions& reader = settings_.reader;
    settings_.encoder.is_segment = settings_.keyframe_every > 0;
    reader.keep_tracks = true;
    reader.drop_audio = tracks_.no_audio;
    reader.drop_metadata = tracks_.no_metadata;
    reader.maps = tracks_.maps;
    reader.threads = engine_.threads();
    reader.lossless = settings_.encoder.lossless;
  }

  void encode_one(const std::string& input) const {
    const std::string& recon = settings_.recon_path;
    for (const std::string& output : {output_, recon}) {
      if (output.empty()) continue;
      refuse_same_file(input, output);
      engine_.protect_model(output);
    }
    check_stream_name(output_);
    if (!recon.empty()) refuse_same_output(output_, recon);
    EncodeJob job(settings_, input, output_);
    const LoadedEngine engine(engine_);
    job.run(engine);
  }

  std::vector<std::string> inputs_;
  std::string output_;
  EncodeSettings settings_;
  TrackChoice tracks_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_encode_command() { return std::make_unique<Encode>(); }

}  // namespace nvc::cli
