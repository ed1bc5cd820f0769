// Tells screens from camera pictures, and screens from each other, by a few rows of each frame.
#pragma once

#include <vector>

#include "codec/common/host_plane.h"
#include "kernels/runtime/device.h"

namespace nvc {

struct ScreenTraits {
  bool seems_drawn = false;  // it may have text or flat shapes, as one camera clip in twenty does too
  bool is_drawn = false;     // beyond doubt
  bool rings = false;        // its edges do, as after a lossy codec
  // So many frames in a row, up to this one and at most two, are nearly all exactly as the one before.
  int repeats = 0;
  // A hash of each short run of the probed rows; 0 if the run is flat.
  std::vector<std::uint32_t> runs;

  // A single repeat may be film at another frame rate.
  [[nodiscard]] bool is_still() const { return repeats > 1; }
  [[nodiscard]] bool is_screen() const { return seems_drawn || is_still(); }
};

class ScreenProbe {
 public:
  ScreenProbe(Device& device, const FrameLayout& layout);

  // Takes the frames in output order. Their samples may be the device's memory.
  [[nodiscard]] ScreenTraits probe(const Frame& frame);
  // Of the last frame's first plane.
  [[nodiscard]] const HostPlane& rows() const { return rows_; }

 private:
  int spacing_;
  Buffer memory_;
  HostPlane rows_;
  std::unique_ptr<Queue> queue_;
  std::vector<std::uint32_t> last_runs_;
  int repeats_ = 0;
};

}  // namespace nvc
