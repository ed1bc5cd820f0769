#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/coding/track_choice.h"
#include "apps/nvc/commands.h"
#include "codec/container/stream_writer.h"

namespace nvc::cli {
namespace {

class Cut final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    declare_output(arguments, "The .nvc stream, or - for standard output", output_);
    declare_range(arguments, range_);
    tracks_.declare(arguments);
    declare_overwrite(arguments, overwrite_);
    arguments.footer("Frames outside the range that it is predicted from stay in the stream, hidden.");
  }

  void run() override {
    check_stream_name(output_);
    refuse_same_file(input_, output_);
    OutputFile file(output_, {.overwrite = overwrite_});
    const std::unique_ptr<TemporaryFile> copy = copy_if_piped(input_);
    StreamFile stream(input_, copy.get());
    try {
      stream.with_name([&] { write(stream, file); }, file.name());
    } catch (const Error& error) {
      // Nothing is kept after damage.
      throw Error(error.kind() == ErrorKind::kDamaged ? ErrorKind::kFailed : error.kind(), error.what());
    }
  }

 private:
  void write(StreamFile& stream, OutputFile& file) const {
    ContainerReader& reader = stream.container();
    if (const std::string damage = reader.take_damage(); !damage.empty())
      throw Error(ErrorKind::kDamaged, damage);
    const auto [first, end] = stream.locate(range_);
    StreamHeader header = stream.header();
    const auto numbers = tracks_.apply(header.metadata);
    header.metadata.chapters =
        chapters_within(header.metadata.chapters, first.number > 0 ? first.time : -kMaxTime, end.time,
                        header.format.time_base);
    StreamWriter writer([&](auto bytes) { file.write(bytes); }, header, reader.model());
    writer.finish(cut_stream(
        reader, first, end, [&](const Packet& packet, bool hidden) { writer.write(packet, hidden); },
        tracks_.filter(numbers, [&](TrackPacket packet) { writer.add(std::move(packet)); })));
    throw_if_interrupted();
    file.commit();
    const StreamEnd& written = writer.container().end();
    notice(fmt::format("{}: {}, {} bytes", file.name(), count_of(written.shown_frames(), "frame"),
                       writer.container().bytes_written()));
    if (written.hidden > 0) {
      notice(fmt::format("{}: also holds {} from outside the range, hidden but not erased", file.name(),
                         count_of(written.hidden, "frame")));
    }
  }

  std::string input_;
  std::string output_;
  Range range_;
  TrackChoice tracks_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_cut_command() { return std::make_unique<Cut>(); }

}  // namespace nvc::cli
