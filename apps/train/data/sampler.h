// Chooses what each step codes. A coded picture leaves tasks for the pictures that can refer to it, so
// references are the model's own recent reconstructions. Each graph has a fixed part of the batch, and its
// own queue of tasks.
#pragma once

#include <deque>
#include <memory>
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
  // There must be a clip. The model must outlive the sampler. Throws if the pictures are fewer than the
  // graphs.
  Sampler(const Model& model, const std::vector<ClipView>& clips, int side, int pictures, std::uint32_t seed);

  [[nodiscard]] const std::vector<BatchPart>& parts() const { return parts_; }
  [[nodiscard]] int slot_count() const { return kUnusedSlot + 1 + static_cast<int>(slots_.size()); }
  // How many pictures at the start of every batch are keyframes.
  [[nodiscard]] int keyframe_count() const;
  [[nodiscard]] Batch next();

 private:
  struct Sequence {
    Scene scene;
    std::array<float, 2> chroma_gains{};
    std::array<Point, 2> waves;  // shape the blocks' QPs
    std::vector<int> spans;      // of the mini-GOPs that start at its keyframe
    int duration = 0;
    // In low delay: the QP code of the best frames, and its rise with each temporal layer.
    std::optional<std::pair<int, int>> low_delay;
  };
  struct Picture {
    int time = 0;
    int qp_code = 0;
    std::shared_ptr<const int> slot;  // which stays taken while anything holds it
  };
  struct Task {
    std::shared_ptr<const Sequence> sequence;
    int time = 0;
    int qp_code = 0;
    Picture l0;
    Picture l1;
    int layer = 0;
    float unevenness = 0;  // how far its blocks' QPs stray, in a block map's units
    bool is_followed = true;
    bool is_fresh = true;
  };

  int qp_codes(float low, float high) {
    return static_cast<int>(std::lround(rng_.uniform(low, high) * kCodesPerQp));
  }
  const ClipView& pick_clip(float video_share);
  Task start_sequence();
  // Nothing if the graph has had no task yet.
  std::optional<Task> take(int graph);
  void enqueue(Task task);
  void follow(const Task& task, const Picture& coded);
  void follow_in_pyramid(const Task& task, const Picture& coded);
  void add_picture(const Task& task, const Picture& output, Batch& batch);

  const Model& model_;
  std::vector<ClipView> videos_;
  std::vector<ClipView> photos_;
  int side_;
  std::vector<BatchPart> parts_;
  std::vector<std::deque<Task>> queues_;  // by graph
  std::vector<std::shared_ptr<const int>> slots_;
  Rng rng_;
};

}  // namespace nvc::train
