// The frames that a frame's exact layers read and write.
#pragma once

#include "codec/common/engine.h"
#include "codec/decoder/reference_buffer.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc {

// A reference's samples in host memory. They are there once the converter has been waited for.
[[nodiscard]] inline Frame host_frame(LayerConverter& converter, const DecodedPicture& picture) {
  return picture.frame.samples ? picture.frame : converter.join(picture.layers);
}

// A CPU's own threads outnumber those for work beside it.
[[nodiscard]] inline ParallelLoop slice_threads(const Engine& engine, Queue& queue) {
  return [&engine, &queue](int count, const std::function<void(int)>& body) {
    engine.device().is_gpu() ? engine.host_threads().for_each(count, body) : parallel_for(queue, count, body);
  };
}

class ExactFrames {
 public:
  ExactFrames(LayerConverter& converter, const References& references)
      : converter_(converter), own_(*references.own) {
    const auto all = references.all();
    for (std::size_t source = 0; source < all.size(); ++source) {
      if (all.at(source) == nullptr) continue;
      frames_.at(source) =
          source == 1 && all[1] == all[0] ? frames_[0] : host_frame(converter, *all.at(source));
    }
    converter.wait();
  }

  [[nodiscard]] HostPlanes planes(int source, PlaneGroup group) const {
    return planes_of(frames_.at(source), group);
  }

  // The first call gives the frame its own samples, from its layers if it has any.
  [[nodiscard]] ExactPictures pictures(PlaneGroup group, std::span<const MotionCell> field) const {
    own_.frame = host_frame(converter_, own_);
    converter_.wait();
    return {{planes(0, group), planes(1, group), planes(2, group), planes_of(own_.frame, group)}, field};
  }

 private:
  LayerConverter& converter_;
  DecodedPicture& own_;
  std::array<Frame, 3> frames_;  // by ExactSource
};

}  // namespace nvc
