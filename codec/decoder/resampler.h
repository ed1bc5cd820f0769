// Between a frame's base layer and that of the frame at half size.
#pragma once

#include "codec/common/picture.h"
#include "kernels/picture/resampling.h"
#include "kernels/table.h"

namespace nvc {

// It only queues its work.
class Resampler {
 public:
  Resampler(Device& device, const FrameLayout& layout, Queue& queue)
      : kernels_(device.kernels().layers),
        layout_(layout),
        queue_(queue),
        between_(Picture::allocate(device, padded(layout.width), padded(layout.halved().height))),
        doubled_(Picture::allocate(device, padded(layout.width), padded(layout.height))) {}

  void halve(const PictureView& whole, const PictureView& half) {
    kernels_.resample(queue_, {.from = whole, .to = between_.view, .extent = layout_.height});
    kernels_.resample(queue_, {.from = between_.view, .to = half, .extent = layout_.width, .across = true});
  }
  // The next call overwrites it.
  [[nodiscard]] const Picture& doubled(const PictureView& half) {
    kernels_.resample(queue_, {half, between_.view, layout_.halved().width, true, true});
    kernels_.resample(queue_, {between_.view, doubled_.view, layout_.halved().height, true});
    return doubled_;
  }

 private:
  const LayerKernels& kernels_;
  FrameLayout layout_;
  Queue& queue_;
  Picture between_;  // halved only in height
  Picture doubled_;
};

}  // namespace nvc
