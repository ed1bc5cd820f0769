#include <fmt/core.h>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "codec/container/stream_joiner.h"
#include "io/output_file.h"

namespace nvc::cli {
namespace {

class Concat final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value(
        "INPUT", "", "The .nvc streams, in order",
        [this](const std::string& text) { text_into(inputs_.emplace_back())(text); }, Count::kOneOrMore);
    declare_output(arguments, "The joined stream, or - for standard output", output_);
    declare_overwrite(arguments, overwrite_);
    arguments.footer("The streams must have the same model, picture format, frame rate and audio tracks.");
  }

  void run() override {
    check_stream_name(output_);
    for (const std::string& input : inputs_) refuse_same_file(input, output_);
    OutputFile file(output_, {.overwrite = overwrite_});
    std::unique_ptr<StreamJoiner> joiner;
    bool has_model = false;
    for (const std::string& input : inputs_) {
      StreamFile stream(input);
      const StreamHeader& header = stream.container().header();
      if (!joiner) {
        has_model = header.has_model;
        joiner = std::make_unique<StreamJoiner>([&](auto bytes) { write(file, bytes); }, header,
                                                stream.container().take_model());
      }
      if (header.has_model && !has_model)
        notice(stream.name() + ": dropping its embedded model; only the first stream's is kept");
      append(*joiner, stream, file);
    }
    joiner->finish();
    file.commit();
    notice(fmt::format("{}: {}, {} bytes", file.name(), count_of(joiner->writer().frames_written(), "frame"),
                       joiner->writer().bytes_written()));
  }

 private:
  static void write(OutputFile& file, std::span<const std::uint8_t> bytes) {
    throw_if_interrupted();
    file.write(bytes);
  }

  // Nothing is kept after damage, so it counts as a failure.
  static void append(StreamJoiner& joiner, StreamFile& stream, const OutputFile& file) {
    try {
      joiner.append(stream.container());
    } catch (const Error& error) {
      throw_if_interrupted();
      if (std::string_view(error.what()).starts_with(file.name() + ": ")) throw;
      throw stream.named({ErrorKind::kFailed, error.what()});
    }
  }

  std::vector<std::string> inputs_;
  std::string output_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_concat_command() { return std::make_unique<Concat>(); }

}  // namespace nvc::cli
