// Putting users' text into pages, tables and commands so that it stays text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/printable.h"

namespace nvc::eval {

// For element content and quoted attributes.
[[nodiscard]] std::string escape_html(std::string_view text);
// Quoted as RFC 4180 has it. What a spreadsheet would run as a formula gets a leading apostrophe.
[[nodiscard]] std::string csv_cell(std::string_view text);
// A line that a POSIX shell splits back into these words. It is for people; nvc runs no shell.
[[nodiscard]] std::string command_line(const std::vector<std::string>& words);

// Keeps empty parts.
[[nodiscard]] std::vector<std::string> split(std::string_view text, std::string_view separators);
// `missing` for NaN.
[[nodiscard]] std::string fixed(double value, int decimals, std::string_view missing = "n/a");

}  // namespace nvc::eval
