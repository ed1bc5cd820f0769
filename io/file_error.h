// Errors that name a file.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "kernels/runtime/error.h"

namespace nvc {

[[nodiscard]] inline Error file_error(const std::string& name, const std::string& cause,
                                      ErrorKind kind = ErrorKind::kFailed) {
  return {kind, name + ": " + cause};
}

// For a system call that has just failed. `action` is like "write".
[[nodiscard]] inline Error errno_error(const std::string& name, const char* action, int code = errno) {
  return file_error(name, std::string("cannot ") + action + ": " + std::generic_category().message(code));
}

}  // namespace nvc
