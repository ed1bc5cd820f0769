// Users' text must not break a line or steer a terminal.
#pragma once

#include <string>
#include <string_view>

namespace nvc {

// Valid UTF-8 without control characters: every offending byte becomes U+FFFD.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace nvc
