// Finds numbered images by listing their folder, so that they may start anywhere and have gaps.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "io/file_error.h"
#include "io/parse.h"
#include "io/video_reader.h"

namespace nvc {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMaxDigits = 18;

struct Pattern {
  std::string before;
  std::string after;
  std::int64_t width = 0;

  [[nodiscard]] std::string name(std::int64_t number) const {
    return fmt::format("{}{:0>{}}{}", before, number, width, after);
  }
};

// One "%d" or "%04d", and any "%%".
std::optional<Pattern> parse_pattern(const std::string& path) {
  Pattern pattern;
  for (std::size_t at = 0; at < path.size(); ++at) {
    std::string& text = pattern.width == 0 ? pattern.before : pattern.after;
    if (path[at] != '%' || path[++at] == '%') {
      text += path[at];
      continue;
    }
    const std::size_t end = path.find_first_not_of("0123456789", at);
    if (pattern.width != 0 || end == std::string::npos || path[end] != 'd') return std::nullopt;
    pattern.width =
        std::clamp<std::int64_t>(parse_integer(path.substr(at, end - at)).value_or(1), 1, kMaxDigits);
    at = end;
  }
  return pattern.width != 0 ? std::optional(pattern) : std::nullopt;
}

}  // namespace

std::vector<std::string> input_files(const std::string& path) {
  std::error_code ignored;
  const auto pattern = fs::exists(path, ignored) ? std::nullopt : parse_pattern(path);
  if (!pattern) return {path};
  const std::size_t folder_length = pattern->before.rfind('/') + 1;
  const std::size_t head = pattern->before.size() - folder_length;
  const std::size_t tail = std::min(pattern->after.find('/'), pattern->after.size());
  std::set<std::int64_t> numbers;
  for (const auto& entry : fs::directory_iterator(pattern->before.substr(0, folder_length) + ".", ignored)) {
    const std::string name = entry.path().filename();
    if (name.size() <= head + tail) continue;
    const auto number = parse_integer(name.substr(head, name.size() - head - tail));
    if (number >= 0 && fs::exists(pattern->name(*number), ignored)) numbers.insert(*number);
  }
  if (numbers.empty()) throw file_error(path, "no such file, and no numbered images match it");
  std::vector<std::string> files(numbers.size());
  std::ranges::transform(numbers, files.begin(), [&](std::int64_t number) { return pattern->name(number); });
  return files;
}

}  // namespace nvc
