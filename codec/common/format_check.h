// The formats that the codec takes.
#pragma once

#include <string>

#include "codec/common/frame.h"
#include "kernels/runtime/error.h"

namespace nvc {

inline void check_layout(const FrameLayout& layout, ErrorKind kind) {
  if (layout.width < 1 || layout.width > kMaxPictureSide || layout.height < 1 ||
      layout.height > kMaxPictureSide) {
    throw Error(kind, "the picture is " + std::to_string(layout.width) + "x" + std::to_string(layout.height) +
                          "; each side must be from 1 to 8192");
  }
  if (layout.chroma > ChromaFormat::kRgb) throw Error(kind, "the chroma format is unknown");
  const int depth = layout.bit_depth;
  if (depth != 8 && depth != 10 && depth != 12 && (depth != 16 || layout.is_chroma(1))) {
    throw Error(kind,
                "the bit depth is " + std::to_string(depth) + ", not 8, 10, 12 or, for grey and RGB, 16");
  }
}

// Returns its argument, or throws ErrorKind::kUsage.
inline const VideoFormat& checked_format(const VideoFormat& format) {
  check_layout(format.layout, ErrorKind::kUsage);
  for (const Rational& ratio : {format.frame_rate, format.time_base}) {
    if (ratio.num < 1 || ratio.den < 1)
      throw Error(ErrorKind::kUsage, "the frame rate and the time base must be positive");
  }
  return format;
}

}  // namespace nvc
