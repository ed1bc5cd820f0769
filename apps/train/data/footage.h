// Videos and photos, held on the device as 8-bit 4:2:0.
#pragma once

#include "apps/train/runtime/compute.h"
#include "codec/common/frame.h"
#include "io/video_reader.h"

namespace nvc::train {

// A photo is a clip of one frame.
struct Clip {
  FrameLayout layout;
  Tensor frames;                     // [frame, byte]
  std::vector<std::string> sources;  // for a video's first clip, the files that it is read from

  [[nodiscard]] int length() const { return static_cast<int>(frames.size(0)); }
  [[nodiscard]] FrameView view(int frame) const {
    return {data_of<std::uint8_t>(frames) + frame * layout.bytes(), layout.width, layout.height};
  }
  // [frame, y, x]
  [[nodiscard]] Tensor plane(int index) const;
  // The middle of its first frames, no larger than this.
  [[nodiscard]] Clip excerpt(int side, int frame_count) const;
};

// The frames must be of one size.
[[nodiscard]] Clip make_clip(const Compute& compute, const std::vector<Frame>& frames);

// The files that are named, and those under the folders but for hidden ones and models, in a fixed order.
// Throws if a path does not exist.
[[nodiscard]] std::vector<std::string> list_files(const std::vector<std::string>& paths);

// Cuts long videos into clips. A file that cannot be read is skipped with a notice, and each file may fill an
// equal share of what is left of `memory_bytes`.
[[nodiscard]] std::vector<Clip> load_footage(const Compute& compute, const std::vector<std::string>& files,
                                             std::size_t memory_bytes, const ReaderOptions& options);

}  // namespace nvc::train
