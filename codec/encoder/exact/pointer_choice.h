// Recognises a frame in which only a pointer has moved.
#pragma once

#include "codec/encoder/exact/mode_choice.h"

namespace nvc {

// If so, the blocks that are not copies get its vector. They become overlays, or palette blocks where those
// would be too far off.
[[nodiscard]] bool follow_pointer(const ExactSources& sources, ExactMap& map);

}  // namespace nvc
