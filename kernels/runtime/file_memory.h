// Host memory that the system can write out and take back, even in a container that has no swap.
#pragma once

#include <optional>

#include "kernels/runtime/buffer.h"

namespace nvc {

// Maps a nameless file in the temporary folder. There is no result if that has no room.
[[nodiscard]] std::optional<Buffer> allocate_in_file(std::size_t bytes);

}  // namespace nvc
