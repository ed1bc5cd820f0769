#include "io/parse.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <limits>
#include <numeric>

#include "io/pixel_format.h"

namespace nvc {
namespace {

// A bare number after the size in a name is a frame rate, unless it is 420 or the like.
constexpr double kMaxBareFrameRate = 300;

std::optional<std::int32_t> parse_natural(std::string_view text) {
  const auto value = parse_integer(text);
  if (!value || text.front() == '-' || *value > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  return static_cast<std::int32_t>(*value);
}

std::optional<Rational> parse_decimal(std::string_view text) {
  const std::size_t point = text.find('.');
  const std::string fraction(point == std::string_view::npos ? "" : text.substr(point + 1));
  const auto digits = parse_natural(std::string(text.substr(0, point)) + fraction);
  if (!digits || fraction.size() > 9) return std::nullopt;
  std::int32_t scale = 1;
  for (std::size_t i = 0; i < fraction.size(); ++i) scale *= 10;
  for (const int nominal : {24, 30, 48, 60, 120}) {
    const Rational ntsc{nominal * 1000, 1001};
    if (scale >= 100 && std::llround(ntsc.value() * scale) == *digits) return ntsc;
  }
  const std::int32_t divisor = std::gcd(*digits, scale);
  return Rational{*digits / divisor, scale / divisor};
}

// "gray" may be an ordinary word, and YUV's depth may stand apart.
std::optional<std::string> other_format_in(std::string_view name) {
  for (const std::string_view word : split_words(name, "_-@ ")) {
    const auto layout = planar_layout(word);
    if (layout && word != "gray" && (layout->alpha || !layout->is_chroma(1))) return std::string(word);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<Rational> parse_ratio(std::string_view text, char separator) {
  const std::size_t split = text.find(separator);
  if (split == std::string_view::npos) return std::nullopt;
  const auto num = parse_natural(text.substr(0, split));
  const auto den = parse_natural(text.substr(split + 1));
  if (!num || !den) return std::nullopt;
  return Rational{*num, *den};
}

std::optional<PictureSize> parse_size(std::string_view text) {
  const auto sides = parse_ratio(text, 'x');
  if (!sides || sides->num == 0 || sides->den == 0) return std::nullopt;
  return PictureSize{sides->num, sides->den};
}

std::optional<Rational> parse_frame_rate(std::string_view text) {
  const auto rate = text.find('/') == std::string_view::npos ? parse_decimal(text) : parse_ratio(text, '/');
  if (!rate || rate->num == 0 || rate->den == 0) return std::nullopt;
  return rate;
}

std::optional<double> parse_time(std::string_view text) {
  constexpr double kMaxSeconds = 1e9;
  if (text.ends_with('s')) text.remove_suffix(1);
  double minutes = 0;
  int fields = 0;
  for (std::size_t colon = 0; (colon = text.find(':')) != std::string_view::npos; ++fields) {
    const auto value = parse_natural(text.substr(0, colon));
    if (!value || fields == 2 || (fields > 0 && *value >= 60)) return std::nullopt;
    minutes = 60 * minutes + *value;
    text.remove_prefix(colon + 1);
  }
  double seconds = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, seconds, std::chars_format::fixed);
  if (result.ec != std::errc() || result.ptr != end || text.front() == '-' || (fields > 0 && seconds >= 60))
    return std::nullopt;
  seconds += 60 * minutes;
  return seconds <= kMaxSeconds ? std::optional(seconds) : std::nullopt;
}

ReaderOptions parse_raw_name(const std::string& path) {
  ReaderOptions named;
  const std::string stem = lowercase(std::filesystem::path(path).stem());
  std::string chroma = "420";
  std::string depth;
  bool follows_size = false;
  for (const std::string_view word : split_words(stem, "_-@ ")) {
    const auto size = parse_size(word);
    if (size) named.raw_size = size;
    const auto rate = follows_size ? parse_frame_rate(word) : std::nullopt;
    if (rate && rate->value() <= kMaxBareFrameRate) named.frame_rate = rate;
    if (word.ends_with("fps")) named.frame_rate = parse_frame_rate(word.substr(0, word.size() - 3));
    for (const std::string format : {"420", "422", "444"}) {
      if (word == "p" + format || word.starts_with("yuv" + format) || word.starts_with(format + "p") ||
          word == format)
        chroma = format;
    }
    for (const std::string bits : {"10", "12", "16"}) {
      if (word == bits + "b" || word.starts_with(bits + "bit") ||
          word.find(fmt::format("{}p{}", chroma, bits)) != std::string_view::npos)
        depth = bits + "le";
    }
    follows_size = size.has_value();
  }
  named.raw_pixel_format = other_format_in(stem).value_or("yuv" + chroma + "p" + depth);
  return named;
}

std::string lowercase(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

std::string lowercase_extension(const std::string& path) {
  return lowercase(std::filesystem::path(path).extension());
}

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

}  // namespace nvc
