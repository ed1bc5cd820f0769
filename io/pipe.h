// Pipes for frames.
#pragma once

#include <fcntl.h>

namespace nvc {

// The default 64 KiB costs fifty context switches for each 1080p frame. Does nothing to other files.
inline void widen_pipe([[maybe_unused]] int descriptor) {
#ifdef F_SETPIPE_SZ
  fcntl(descriptor, F_SETPIPE_SZ, 1 << 20);
#endif
}

}  // namespace nvc
