#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/commands.h"
#include "codec/container/stream_joiner.h"
#include "io/libav.h"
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
    arguments.footer("The streams must have the same model and picture format.");
  }

  void run() override {
    check_stream_name(output_);
    for (const std::string& input : inputs_) refuse_same_file(input, output_);
    OutputFile file(output_, {.overwrite = overwrite_});
    StreamJoiner joiner([&](const Track& from, Track& to, const TrackSink& sink) {
      const bool is_new = to.codec.empty();
      auto converter = open_flac_converter(from, to, sink);
      if (is_new) {
        notice(fmt::format("{}: the streams' audio differs; converting it to 24-bit FLAC at {} Hz in {}",
                           file.name(), to.sample_rate, count_of(to.channels, "channel")));
      }
      return converter;
    });
    // A pipe gives its bytes only once. Files are opened again, since there may be thousands.
    std::vector<std::unique_ptr<TemporaryFile>> copies(inputs_.size());
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      copies[index] = copy_if_piped(inputs_[index]);
      StreamFile stream(inputs_[index], copies[index].get());
      use(stream, file, [&] { joiner.plan(stream.container()); });
    }
    joiner.start([&](auto bytes) { file.write(bytes); });
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      StreamFile stream(inputs_[index], copies[index].get());
      use(stream, file, [&] { joiner.copy(stream.container()); });
    }
    joiner.finish();
    file.commit();
    notice(fmt::format("{}: {}, {} bytes", file.name(),
                       count_of(joiner.container().end().shown_frames(), "frame"),
                       joiner.container().bytes_written()));
  }

 private:
  // Nothing is kept after damage, so it counts as a failure.
  static void use(const StreamFile& stream, const OutputFile& file, const std::function<void()>& body) {
    try {
      stream.with_name(body, file.name());
    } catch (const Error& error) {
      throw Error(ErrorKind::kFailed, error.what());
    }
  }

  std::vector<std::string> inputs_;
  std::string output_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_concat_command() { return std::make_unique<Concat>(); }

}  // namespace nvc::cli
