// Frame layouts by FFmpeg's names, and which one an input is read as.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/video_reader.h"

namespace nvc {

// ITU-T H.273's matrix coefficients.
constexpr std::uint8_t kIdentityMatrix = 0;
constexpr std::uint8_t kUnspecifiedMatrix = 2;
// What RGB is converted with. Y4M has no tag for the matrix, and FFmpeg takes it to be this one.
constexpr std::uint8_t kBt601Matrix = 6;

// Like "yuv422p10le" or "gbrap". Grey with alpha is like "ya8", though FFmpeg's is not planar.
[[nodiscard]] std::string pixel_format_name(const FrameLayout& layout);
// Like "64x48 yuv420p".
[[nodiscard]] std::string layout_text(const FrameLayout& layout);

// Nothing unless raw frames of this format are a Frame's very bytes. The result has the size of `like`.
[[nodiscard]] std::optional<FrameLayout> planar_layout(std::string_view name, const FrameLayout& like = {});
// The same for any format that has a layout's samples, such as rgb24 or nv12. Others throw ErrorKind::kUsage.
[[nodiscard]] FrameLayout named_layout(const std::string& name, const FrameLayout& like = {});
// 4:2:0 without alpha, at 8 bits if it has 8, and otherwise at 10.
[[nodiscard]] FrameLayout basic_layout(const FrameLayout& layout);

// With the range, matrix and siting that converting to this layout gives.
[[nodiscard]] VideoFormat converted_format(VideoFormat format, const FrameLayout& layout);

// What the options make of an input of this layout.
[[nodiscard]] FrameLayout wanted_layout(FrameLayout layout, const ReaderOptions& options);
// The same for an input whose own pixel format is `source`. `nearest` describes it as well as a
// layout can. Announces what is lost, or with `lossless` refuses it.
[[nodiscard]] VideoFormat choose_format(const std::string& name, const std::string& source,
                                        const VideoFormat& nearest, bool is_exact,
                                        const ReaderOptions& options);

}  // namespace nvc
