// JSON on standard output.
#pragma once

#include <nlohmann/json.hpp>

#include "apps/common/console.h"

namespace nvc::cli {

using Json = nlohmann::ordered_json;

// File names need not be UTF-8; such bytes become U+FFFD.
inline void print_json(const Json& value) {
  print(value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace nvc::cli
