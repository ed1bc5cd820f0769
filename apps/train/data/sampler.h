// Chooses what each step codes. Every picture of the batch belongs to a lane, which walks through a sequence
// of frames in coding order, one a step, so that its references are the model's own recent reconstructions.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "apps/train/data/scene.h"
#include "apps/train/kernels/frame_setting.h"

namespace nvc::train {

// Everything but the slots and the seed.
[[nodiscard]] FrameSetting setting_for(const Model& model, const FrameConditions& frame);

struct Batch {
  std::vector<Shot> shots;
  std::vector<FrameSetting> settings;
  std::vector<float> block_steps;  // a raster for each picture
};

class Sampler {
 public:
  // There must be a clip. The model must outlive the sampler.
  Sampler(const Model& model, const std::vector<ClipView>& clips, int side, int lane_count,
          std::uint32_t seed);

  [[nodiscard]] int slot_count() const {
    return kUnusedSlot + 1 + kLaneSlots * static_cast<int>(lanes_.size());
  }
  [[nodiscard]] Batch next();

 private:
  // Two references and the output.
  static constexpr int kLaneSlots = 3;

  struct Picture {
    int time = 0;
    int qp_code = 0;
    int slot = 0;  // within the lane
  };
  struct Task {
    Picture picture;
    int references = 0;
    Picture l0;
    Picture l1;
    float unevenness = 0;  // how far its blocks' QPs stray, in a block map's units
  };
  struct Lane {
    std::optional<Scene> scene;
    std::deque<Task> tasks;
    std::array<float, 2> chroma_gains{};
    std::array<Point, 2> waves;  // shape the blocks' QPs
  };

  // Appends a picture, in the slot that its references leave free.
  static Picture add_task(Lane& lane, int time, int qp_code, const Picture& l0, const Picture& l1);
  int qp_codes(float low, float high) {
    return static_cast<int>(std::lround(rng_.uniform(low, high) * kCodesPerQp));
  }
  const ClipView& pick_clip(float video_share);
  Picture start_scene(Lane& lane, const ClipView& clip, int duration);
  void plan_pyramid(Lane& lane);
  void plan_low_delay(Lane& lane);
  void plan(Lane& lane);
  void vary_qps(Lane& lane);
  void add_block_steps(const Lane& lane, std::vector<float>& steps);

  const Model& model_;
  std::vector<ClipView> videos_;
  std::vector<ClipView> photos_;
  int side_;
  std::vector<Lane> lanes_;
  Rng rng_;
};

}  // namespace nvc::train
