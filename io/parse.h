// Numbers, sizes and rates in text. The whole text must match, or there is no result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codec/common/frame.h"
#include "io/video_reader.h"

namespace nvc {

[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);
// "1920x1080". Both sides are positive, but may be too large to code.
[[nodiscard]] std::optional<PictureSize> parse_size(std::string_view text);
// "30000:1001", given ':'. Neither part is negative.
[[nodiscard]] std::optional<Rational> parse_ratio(std::string_view text, char separator);
// "25", "30000/1001" or "12.5". "23.976", "29.97" and their like mean the NTSC rates.
[[nodiscard]] std::optional<Rational> parse_frame_rate(std::string_view text);
// In seconds: "83.5", "83.5s", "1:23.5" or "1:01:23".
[[nodiscard]] std::optional<double> parse_time(std::string_view text);
// The size, rate and pixel format in a name like "clip_1920x1080_50.yuv" or "a_64x48_29.97fps_10bit_444.yuv".
[[nodiscard]] ReaderOptions parse_raw_name(const std::string& path);
[[nodiscard]] std::string lowercase(std::string text);
// ".y4m" for "CLIP.Y4M".
[[nodiscard]] std::string lowercase_extension(const std::string& path);
// No word is empty.
[[nodiscard]] std::vector<std::string_view> split_words(std::string_view text, std::string_view separators);

}  // namespace nvc
