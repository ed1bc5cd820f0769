// The first line of a YUV4MPEG2 file.
#pragma once

#include <string>
#include <string_view>

#include "codec/common/frame.h"

namespace nvc {

constexpr std::string_view kY4mMagic = "YUV4MPEG2";
constexpr std::string_view kY4mFrameMark = "FRAME";

struct Y4mHeader {
  VideoFormat format;                    // of its layout, only the size
  std::string pixel_format = "yuv420p";  // FFmpeg's name for it
  bool has_frame_rate = false;
};

// The line comes without its newline. `name` is for errors.
[[nodiscard]] Y4mHeader parse_y4m_header(const std::string& name, std::string_view line);
// The nearest that Y4M holds.
[[nodiscard]] FrameLayout y4m_layout(FrameLayout layout);
// With its newline.
[[nodiscard]] std::string make_y4m_header(const VideoFormat& format);

}  // namespace nvc
