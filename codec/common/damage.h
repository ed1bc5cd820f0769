// Damage as a value, for code that goes on after it.
#pragma once

#include <optional>
#include <string>

#include "kernels/runtime/error.h"

namespace nvc {

// The message, if `body` throws ErrorKind::kDamaged. Other errors pass through.
template <class Body>
[[nodiscard]] std::optional<std::string> damage_in(const Body& body) {
  try {
    body();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    return error.what();
  }
}

}  // namespace nvc
