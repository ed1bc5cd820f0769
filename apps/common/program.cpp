// What every program does around its command: signals, errors and the exit code.
#include <new>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "io/video_reader.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitDamaged = 3;

int exit_code(ErrorKind kind) {
  if (kind == ErrorKind::kUsage) return kExitUsage;
  return kind == ErrorKind::kDamaged ? kExitDamaged : kExitFailed;
}

int run(const CommandParser& parse) {
  try {
    if (const auto command = parse()) command->run();
    return 0;
  } catch (const Error& error) {
    report_error(interrupted() ? std::string("interrupted; ") + error.what() : error.what());
    return exit_code(error.kind());
  } catch (const Interrupted&) {
    notice("interrupted");
  } catch (const std::bad_alloc&) {
    report_error("out of memory");
  } catch (const std::exception& error) {
    report_error(error.what());
  }
  return kExitFailed;
}

}  // namespace

std::string version_text(const std::string& program) {
  const auto libav = libav_version();
  return program + " " NVC_VERSION + (libav ? " (FFmpeg " + *libav + ")" : " (without libav)");
}

int run_program(const CommandParser& parse) {
  install_signal_handlers();
  const int code = run(parse);
  return interrupted() ? interrupt_exit_code() : code;
}

}  // namespace nvc::cli
