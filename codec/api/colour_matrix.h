// The affine map between two formats' samples, by ITU-T H.273. Primaries and transfer stay as they are.
#pragma once

#include "codec/common/frame.h"
#include "kernels/picture/pixels.h"

namespace nvc::api {

// As in FFmpeg, untagged YUV has limited range, and untagged grey full range.
[[nodiscard]] bool has_full_range(const VideoFormat& format);

// Sets the weights and the offsets. Two YUV formats have the same matrix. Throws ErrorKind::kUsage if it
// takes more than a matrix to get from one to the other.
void set_colour_matrix(PixelArgs& args, const VideoFormat& from, const VideoFormat& to);

}  // namespace nvc::api
