// What every program does around its command: signals, errors and the exit code.
#include <fcntl.h>
#include <unistd.h>

#include <new>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "io/output_file.h"
#include "io/video_reader.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitDamaged = 3;
constexpr int kExitClosedPipe = 141;

// A file would get a closed stream's descriptor, and with it the messages. These fail as the closed ones did.
void occupy_closed_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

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
  } catch (const ClosedPipe&) {
    return kExitClosedPipe;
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
  occupy_closed_streams();
  install_signal_handlers();
  const int code = run(parse);
  return interrupted() ? interrupt_exit_code() : code;
}

}  // namespace nvc::cli
