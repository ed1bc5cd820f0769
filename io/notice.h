// How readers and writers tell of what they convert, guess or drop.
#pragma once

#include <functional>
#include <string>

namespace nvc {

// Gets one line, which starts with the file's name.
using NoticeSink = std::function<void(const std::string&)>;

inline void ignore_notice(const std::string& /*line*/) {}

}  // namespace nvc
