#include "apps/train/data/sampler.h"

#include "apps/train/model/tables.h"
#include "codec/syntax/block_map.h"
#include "nn/gates.h"

namespace nvc::train {
namespace {

constexpr float kVideoShare = 0.85F;
// A video's frame counts as a photo too, so that a few photos are not seen over and over.
constexpr float kPhotosForFullShare = 100;
// Graphics cost several times what footage does, and would steer training far beyond their share.
constexpr float kGraphicsLossWeight = 0.3F;
constexpr int kShortestChain = 8;
constexpr int kLongestChain = 48;

}  // namespace

FrameSetting setting_for(const Model& model, const FrameConditions& frame) {
  const std::vector<float>& limits = model.array<float>("condition.limits");
  const auto in_qps = [](int codes) { return static_cast<float>(codes) / kCodesPerQp; };
  const float qp = clamped(in_qps(frame.qp_code - kQpZeroCode), limits[0], limits[1]) - 30;
  const float gap = frame.references == 0 ? 0 : in_qps(2 * frame.qp_code - frame.reference_qp_codes) / 2;
  // What compute_conditions() feeds its network.
  FrameSetting setting{.search = {model.step(frame.qp_code), frame.references == 2 ? 1 : 0},
                       .conditions = {qp / 8, clamped(gap, limits[2], limits[3]) / 4, 0, 0, 0, qp * qp / 144},
                       .references = frame.references,
                       .gate_gain = uses_gates(model, frame.qp_code) ? 1.0F : 0.0F};
  setting.conditions[2 + frame.references] = 1;
  return setting;
}

Sampler::Sampler(const Model& model, const std::vector<ClipView>& clips, int side, int lane_count,
                 std::uint32_t seed)
    : model_(model), side_(side), lanes_(lane_count), rng_(seed) {
  for (const ClipView& clip : clips) (clip.length > 1 ? videos_ : photos_).push_back(clip);
}

const ClipView& Sampler::pick_clip(float video_share) {
  const float photo_share =
      (1 - video_share) * std::min(1.0F, static_cast<float>(photos_.size()) / kPhotosForFullShare);
  const std::vector<ClipView>& clips = videos_.empty() || rng_.chance(photo_share) ? photos_ : videos_;
  return clips[rng_.integer(0, static_cast<int>(clips.size()) - 1)];
}

Sampler::Picture Sampler::add_task(Lane& lane, int time, int qp_code, const Picture& l0, const Picture& l1) {
  Picture picture{time, clamped(qp_code, qp_code_of(kLowestQp), qp_code_of(kHighestQp))};
  while (picture.slot == l0.slot || picture.slot == l1.slot) ++picture.slot;
  lane.tasks.push_back({picture, l0.slot == l1.slot ? 1 : 2, l0, l1});
  return picture;
}

Sampler::Picture Sampler::start_scene(Lane& lane, const ClipView& clip, int duration) {
  const Scene& scene = lane.scene.emplace(rng_, clip, side_, duration);
  const float gain = rng_.chance(0.5F) ? 1.25F : rng_.log_uniform(1, 2.4F);
  lane.chroma_gains = {gain * rng_.uniform(0.9F, 1.1F), gain * rng_.uniform(0.9F, 1.1F)};
  // Most effort goes where people encode. Patterns test the limits of the transforms, which show at low QPs.
  constexpr std::array<float, 4> kEdges = {kLowestQp, 15, 37, 47};
  const int range = rng_.pick({scene.is_pattern() ? 90.0 : 13.0, 78, 9});
  const Picture keyframe{.qp_code = kQpZeroCode + qp_codes(kEdges.at(range), kEdges.at(range + 1))};
  lane.tasks.push_back({keyframe});
  return keyframe;
}

// One or two P frames, then one path down the B frames between the last two.
void Sampler::plan_pyramid(Lane& lane) {
  const ClipView& clip = pick_clip(kVideoShare);
  int span = 4 << rng_.pick({1, 6, 6, 7});
  while (clip.length > 1 && span > std::max(clip.length, 2)) span /= 2;
  const int groups = rng_.chance(0.2F) ? 2 : 1;
  Picture l0 = start_scene(lane, clip, groups * span);
  Picture l1 = add_task(lane, span, l0.qp_code + qp_codes(0, 7), l0, l0);
  if (groups == 2) {
    l0 = l1;
    l1 = add_task(lane, 2 * span, l0.qp_code + qp_codes(-2, 2), l0, l0);
  }
  int qp_code = l1.qp_code;
  for (int depth = 0; l1.time - l0.time > 1; ++depth) {
    qp_code += depth < 3 ? qp_codes(0.5F, 4) : qp_codes(0, 3);
    const Picture middle = add_task(lane, (l0.time + l1.time) / 2, qp_code, l0, l1);
    (rng_.chance(0.5F) ? l0 : l1) = middle;
  }
}

// A chain of P frames, with every eighth better than the even ones, and those better than the odd ones.
// The latest of the best before the L0 reference is the second reference.
void Sampler::plan_low_delay(Lane& lane) {
  const int length = rng_.integer(kShortestChain, kLongestChain);
  Picture last = start_scene(lane, pick_clip(kVideoShare), length);
  const int best = last.qp_code + qp_codes(0, 4);
  const int rise = qp_codes(0, 3);
  Picture second = last;
  for (int time = 1; time <= length; ++time) {
    const int depth = time % 8 == 0 ? 0 : 1 + time % 2;
    const Picture next = add_task(lane, time, best + depth * rise + qp_codes(-0.7F, 0.7F), last, second);
    if (last.time % 8 == 0) second = last;
    last = next;
  }
}

void Sampler::plan(Lane& lane) {
  // Each kind's share of the pictures, over its mean length.
  const int kind = rng_.pick({0.14, 0.73 / 6.2, 0.13 / 29});
  if (kind == 0) start_scene(lane, pick_clip(0), 0);
  if (kind == 1) plan_pyramid(lane);
  if (kind == 2) plan_low_delay(lane);
  if (kind != 2 && rng_.chance(0.5F)) vary_qps(lane);
}

// The encoder gives finer steps to the blocks that later frames inherit, and the more so the more frames do.
void Sampler::vary_qps(Lane& lane) {
  for (Point& wave : lane.waves) wave = {rng_.normal(0.6F), rng_.normal(0.6F)};
  float unevenness = rng_.uniform(0.3F, 1.3F);
  for (Task& task : lane.tasks) {
    if (task.references == 2) unevenness -= 0.2F;
    task.unevenness = std::max(unevenness, 0.0F);
  }
}

void Sampler::add_block_steps(const Lane& lane, std::vector<float>& steps) {
  const Task& task = lane.tasks.front();
  const int columns = ceil_div(side_, kStepBlock);
  for (int y = 0; y < columns; ++y) {
    for (int x = 0; x < columns; ++x) {
      float height = rng_.uniform(-0.3F, 0.3F);
      for (const Point& wave : lane.waves)
        height += std::sin(wave.x * static_cast<float>(x + 100) + wave.y * static_cast<float>(y));
      const int code =
          task.picture.qp_code + kQpMapUnit * static_cast<int>(std::lround(task.unevenness * height));
      steps.push_back(model_.step(clamped(code, 0, kQpCodes - 1)));
    }
  }
}

Batch Sampler::next() {
  Batch batch;
  int first_slot = kUnusedSlot + 1;
  for (Lane& lane : lanes_) {
    if (lane.tasks.empty()) plan(lane);
    const Task& task = lane.tasks.front();
    batch.shots.push_back(lane.scene->at(task.picture.time, rng_));
    FrameSetting& setting = batch.settings.emplace_back(
        setting_for(model_, {task.picture.qp_code, task.references, task.l0.qp_code + task.l1.qp_code}));
    setting.l0 = task.references == 0 ? kUnusedSlot : first_slot + task.l0.slot;
    setting.l1 = task.references == 0 ? kUnusedSlot : first_slot + task.l1.slot;
    setting.output = first_slot + task.picture.slot;
    std::ranges::copy(lane.chroma_gains, setting.chroma_gains);
    setting.seed = rng_.bits();
    setting.loss_weight = batch.shots.back().panel_count == 0 ? 1 : kGraphicsLossWeight;
    add_block_steps(lane, batch.block_steps);
    lane.tasks.pop_front();
    first_slot += kLaneSlots;
  }
  return batch;
}

}  // namespace nvc::train
