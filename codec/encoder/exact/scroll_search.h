// Finds how far a page has scrolled, also where a lossy codec has left nothing for hashes to find.
#pragma once

#include "codec/common/host_plane.h"

namespace nvc {

// The number of rows, other than 0, by which `reference` shows most of the same lines further down; 0 if it
// shows none. Lines of text look alike to a motion search's pyramid, which also reaches less far.
[[nodiscard]] int find_scroll(const HostPlane& picture, const HostPlane& reference);

}  // namespace nvc
