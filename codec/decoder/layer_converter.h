// Converts between a frame and its layers, the padded 4:2:0 pictures that the networks code.
#pragma once

#include <optional>
#include <vector>

#include "codec/decoder/resampler.h"

namespace nvc {

// The base layer, and for 4:2:2, 4:4:4 and RGB the details of U and of V.
using Layers = std::vector<Picture>;

// It only queues its work: keep the arguments, and wait before reading a frame.
class LayerConverter {
 public:
  // If `halved`, it joins frames from layers of half their size.
  LayerConverter(Device& device, const FrameLayout& layout, Queue& queue, bool halved = false);

  [[nodiscard]] int layer_count() const {
    return layout_.colour_planes() > 1 && layout_.shift_y(1) == 0 ? 3 : 1;
  }
  // The frame's samples may be the device's memory. `layers` may be just the base.
  void split(const Frame& frame, const Layers& layers);
  [[nodiscard]] Layers split(const Frame& frame);
  // These give frames in host memory. Without layers, the samples are uninitialised; the alpha always is.
  [[nodiscard]] Frame join(const Layers& layers, bool keep_on_device = false);
  [[nodiscard]] Frame duplicate(const Frame& frame, bool keep_on_device = false);
  // Alpha is the luma of a picture of its own.
  [[nodiscard]] Picture split_alpha(const Frame& frame);
  void join_alpha(const Picture& alpha, const Frame& frame);
  void wait() { queue_.wait(); }

 private:
  [[nodiscard]] FrameLayout alpha_layout() const {
    return {layout_.width, layout_.height, layout_.bit_depth, ChromaFormat::kGrey};
  }

  Device& device_;
  FrameLayout layout_;
  Queue& queue_;
  Buffer staging_;  // the colour planes
  std::optional<Resampler> resampler_;
};

}  // namespace nvc
