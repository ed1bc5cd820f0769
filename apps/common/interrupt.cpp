#include "apps/common/interrupt.h"

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <ctime>

#include "io/output_file.h"

namespace nvc::cli {
namespace {

constexpr int kSignalExitBase = 128;
// timeout(1) and sudo deliver one request twice.
constexpr std::int64_t kEchoMilliseconds = 50;

std::atomic<bool> stop_requested;
std::atomic<int> first_signal;
std::atomic<std::int64_t> first_request_time;

[[noreturn]] void quit(int signal) {
  OutputFile::remove_temporaries();
  _exit(kSignalExitBase + signal);
}

void request_stop(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
  stop_requested = true;
  // A hang-up comes from both the terminal and the shell, and is nobody's request to hurry.
  if (signal == SIGHUP) return;
  std::int64_t first = 0;
  if (!first_request_time.compare_exchange_strong(first, milliseconds) &&
      milliseconds - first > kEchoMilliseconds)
    quit(signal);
}

// No SA_RESTART: opening a FIFO that nobody else opens must be interruptible.
void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(signal, &action, nullptr);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void install_signal_handlers() {
  handle(SIGINT, request_stop);
  handle(SIGTERM, request_stop);
  // An output then throws ClosedPipe, and losing standard error costs nothing. Children would inherit
  // SIG_IGN.
  handle(SIGPIPE, [](int /*signal*/) {});
  // nohup ignores it on purpose.
  if (!is_ignored(SIGHUP)) handle(SIGHUP, request_stop);
  // Passing a file size limit becomes an ordinary write error.
  handle(SIGXFSZ, SIG_IGN);
}

const std::atomic<bool>& interrupt_flag() { return stop_requested; }

void throw_if_interrupted() {
  if (interrupted()) throw Interrupted();
}

int interrupt_exit_code() { return kSignalExitBase + first_signal; }

}  // namespace nvc::cli
