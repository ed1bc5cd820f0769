// Small uncompressed clips, made without the code under test.
#pragma once

#include <cmath>
#include <string>

#include "codec/common/frame.h"

namespace nvc::test {

// One raw frame of smooth waves, which drift with `index`.
inline std::string wave_samples(const FrameLayout& layout, int index) {
  std::string bytes;
  for (int plane = 0; plane < 3; ++plane) {
    for (int y = 0; y < layout.plane_height(plane); ++y) {
      for (int x = 0; x < layout.plane_width(plane); ++x) {
        const double level =
            110 + 15 * plane + 40 * std::sin((x + 2 * index) / 6.0) + 30 * std::cos(y / 5.0 + plane);
        const auto sample = static_cast<int>(level * (1 << (layout.bit_depth - 8)));
        bytes += static_cast<char>(sample);
        if (layout.bit_depth > 8) bytes += static_cast<char>(sample >> 8);
      }
    }
  }
  return bytes;
}

inline std::string y4m_text(const FrameLayout& layout, int frames,
                            const std::string& tags = "F25:1 Ip A1:1") {
  std::string text =
      "YUV4MPEG2 W" + std::to_string(layout.width) + " H" + std::to_string(layout.height) + " " + tags;
  if (tags.find(" C") == std::string::npos) text += layout.bit_depth == 10 ? " C420p10" : " C420jpeg";
  text += '\n';
  for (int index = 0; index < frames; ++index) text += "FRAME\n" + wave_samples(layout, index);
  return text;
}

}  // namespace nvc::test
