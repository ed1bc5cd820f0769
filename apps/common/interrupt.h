// Signals. SIGINT, SIGTERM or SIGHUP asks the command to wind up. A second SIGINT or SIGTERM ends the process
// at once.
#pragma once

#include <atomic>
#include <exception>

namespace nvc::cli {

void install_signal_handlers();

[[nodiscard]] const std::atomic<bool>& interrupt_flag();
[[nodiscard]] inline bool interrupted() { return interrupt_flag(); }

struct Interrupted : std::exception {};
// For commands that have nothing to keep.
void throw_if_interrupted();
// 129, 130 or 143 once interrupted.
[[nodiscard]] int interrupt_exit_code();

}  // namespace nvc::cli
