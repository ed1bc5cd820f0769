// Finds numbered images by listing their folder, so that they may start anywhere and have gaps.
#include "io/image_sequence.h"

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

}  // namespace

std::string ImagePattern::name(std::int64_t number) const {
  return fmt::format("{}{:0>{}}{}", before, number, width, after);
}

std::optional<ImagePattern> ImagePattern::parse(const std::string& path) {
  ImagePattern pattern;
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

std::vector<std::string> ImagePattern::files() const {
  std::error_code ignored;
  const std::size_t folder_length = before.rfind('/') + 1;
  const std::size_t head = before.size() - folder_length;
  const std::size_t tail = std::min(after.find('/'), after.size());
  std::set<std::int64_t> numbers;
  for (const auto& entry : fs::directory_iterator(before.substr(0, folder_length) + ".", ignored)) {
    const std::string file = entry.path().filename();
    if (file.size() <= head + tail) continue;
    const auto number = parse_integer(file.substr(head, file.size() - head - tail));
    if (number >= 0 && fs::exists(name(*number), ignored)) numbers.insert(*number);
  }
  std::vector<std::string> found(numbers.size());
  std::ranges::transform(numbers, found.begin(), [&](std::int64_t number) { return name(number); });
  return found;
}

std::vector<std::string> input_files(const std::string& path) {
  std::error_code ignored;
  const auto pattern = fs::exists(path, ignored) ? std::nullopt : ImagePattern::parse(path);
  if (!pattern) return {path};
  std::vector<std::string> files = pattern->files();
  if (files.empty()) throw file_error(path, "no such file, and no numbered images match it");
  return files;
}

}  // namespace nvc
