// The formats that the codec takes.
#pragma once

#include "codec/common/frame.h"
#include "kernels/runtime/error.h"

namespace nvc {

// Returns its argument, or throws ErrorKind::kUsage.
inline const VideoFormat& checked_format(const VideoFormat& format) {
  const auto [width, height, bit_depth] = format.layout;
  if (width < 1 || width > kMaxPictureSide || height < 1 || height > kMaxPictureSide)
    throw Error(ErrorKind::kUsage, "the picture size must be 1x1 to 8192x8192");
  if (bit_depth != 8 && bit_depth != 10) throw Error(ErrorKind::kUsage, "the bit depth must be 8 or 10");
  for (const Rational& ratio : {format.frame_rate, format.time_base}) {
    if (ratio.num < 1 || ratio.den < 1)
      throw Error(ErrorKind::kUsage, "the frame rate and the time base must be positive");
  }
  return format;
}

}  // namespace nvc
