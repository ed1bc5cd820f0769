#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/commands.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

class Verify final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    engine_.declare(arguments);
    arguments.footer(
        "Exits with 0 if every checksum holds and the pictures are the encoder's, and 3 if not.");
  }

  void run() override {
    StreamFile stream(input_);
    const Engine engine = stream.open_engine(engine_);
    const DecodeResult result = stream.decode(engine, {}, [](const Frame& /*frame*/) {});
    throw_if_interrupted();
    const std::string frames = count_of(result.frames - result.concealed, "frame");
    if (result.damage) throw Error(ErrorKind::kDamaged, fmt::format("{}; {} usable", *result.damage, frames));
    notice(fmt::format("{}: intact, {}; decoded on {}", stream.name(), frames, engine.device().name()));
  }

 private:
  std::string input_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<Verify>(); }

}  // namespace nvc::cli
