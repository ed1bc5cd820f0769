// The one exception type that nvc throws on purpose.
#pragma once

#include <stdexcept>
#include <string>

namespace nvc {

enum class ErrorKind {
  kFailed,   // an input, output, model or device cannot be used
  kUsage,    // the caller asked for something invalid
  kDamaged,  // the input is cut or corrupt; what came before the damage is good
};

// The message is one line that names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace nvc
