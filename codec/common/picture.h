// A padded picture that owns its memory.
#pragma once

#include <utility>

#include "codec/common/frame.h"
#include "kernels/picture/view.h"
#include "kernels/runtime/device.h"

namespace nvc {

[[nodiscard]] inline bool is_padded(const FrameLayout& layout) {
  return padded(layout.width) != layout.width || padded(layout.height) != layout.height;
}

// Copies share the samples.
struct Picture {
  Buffer memory;
  PictureView view;

  [[nodiscard]] static std::size_t bytes(int width, int height) {
    return PictureView{nullptr, width, height}.sample_count() * sizeof(Sample);
  }
  [[nodiscard]] static Picture in(Buffer memory, int width, int height) {
    const PictureView view{memory.data<Sample>(), width, height};
    return {std::move(memory), view};
  }
  [[nodiscard]] static Picture allocate(Device& device, int width, int height) {
    return in(device.allocate(bytes(width, height)), width, height);
  }
  // A copy in host memory. It waits for the queue.
  [[nodiscard]] static Picture download(Device& device, Queue& queue, const PictureView& view) {
    Picture host = in(device.allocate_host(bytes(view.width, view.height)), view.width, view.height);
    queue.copy(host.view.samples, view.samples, host.memory.size());
    queue.wait();
    return host;
  }
};

}  // namespace nvc
