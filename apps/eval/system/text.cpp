#include "apps/eval/system/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace nvc::eval {
namespace {

std::string replace_all(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char& c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

bool needs_no_quotes(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view("+,-./:=@_").find(c) != std::string_view::npos;
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string result = printable(text);
  for (const char c : {'&', '<', '>', '"', '\''}) result = replace_all(result, c, fmt::format("&#{};", +c));
  return result;
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  const std::size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && cell.find_first_of("=+-@'") == first) cell.insert(0, 1, '\'');
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return fmt::format("\"{}\"", replace_all(cell, '"', "\"\""));
}

std::string command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    const bool plain = !word.empty() && std::all_of(word.begin(), word.end(), needs_no_quotes);
    line += plain ? word : fmt::format("'{}'", replace_all(printable(word), '\'', "'\\''"));
  }
  return line;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (;;) {
    const std::size_t end = text.find_first_of(separators);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string fixed(double value, int decimals, std::string_view missing) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : std::string(missing);
}

}  // namespace nvc::eval
