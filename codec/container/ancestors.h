// Random access: which packets of a GOP some of its frames need.
#pragma once

#include "codec/container/container.h"

namespace nvc {

// `packets` start with a keyframe, and none is missing. Says for each whether a shown frame whose number is
// wanted is its own or depends on it. With `is_open`, further packets will be decoded too, which may refer to
// any frame from the first wanted one on. All are needed if that cannot be told, and in version 1, whose
// picture check covers every frame.
[[nodiscard]] std::vector<bool> needed_packets(const VideoFormat& format,
                                               std::span<const StreamPacket> packets,
                                               const std::function<bool(std::int64_t number)>& is_wanted,
                                               bool is_open);

}  // namespace nvc
