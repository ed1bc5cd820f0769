// Puts a frame's side data into its H.264 or HEVC packet. libav's encoders pass on little of it themselves.
#pragma once

#include "io/libav/common.h"

namespace nvc::libav {

// The packet has start codes. False if the codec has no place for the entry.
[[nodiscard]] bool embed_side_data(std::vector<std::uint8_t>& packet, AVCodecID codec, const SideData& entry);

}  // namespace nvc::libav
