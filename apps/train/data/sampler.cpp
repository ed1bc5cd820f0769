#include "apps/train/data/sampler.h"

#include "apps/train/model/tables.h"
#include "codec/encoder/gop.h"
#include "codec/syntax/block_map.h"
#include "nn/gates.h"

namespace nvc::train {
namespace {

constexpr float kVideoShare = 0.45F;
// A video's frame counts as a photo too, so that a few photos are not seen over and over.
constexpr float kPhotosForFullShare = 100;
// Graphics cost several times what footage does, and would steer training far beyond their share.
constexpr float kGraphicsLossWeight = 0.3F;
constexpr int kShortestChain = 8;
constexpr int kLongestChain = 48;
// A queue holds the tasks of this many steps.
constexpr int kQueuedSteps = 2;

constexpr PlannedFrame between(int span) { return {span / 2, FrameKind::kBidirectional, 1, 0, span, 2}; }

// A frame of each class, and where its share of the batch ends. The cheaper a class, the more pictures it
// gets. The costliest are queued first.
constexpr std::array<std::pair<PlannedFrame, double>, 4> kClasses = {
    {{{}, 0.2}, {{8, FrameKind::kPredicted, 0, 0, 0, 1}, 0.42}, {between(8), 0.69}, {between(2), 1}}};

std::vector<BatchPart> share_out(const Model& model, int pictures) {
  std::vector<BatchPart> parts;
  int first = 0;
  for (const auto& [frame, share_so_far] : kClasses) {
    const int graph = graph_for(model, frame);
    const int end = static_cast<int>(std::lround(share_so_far * pictures));
    if (parts.empty() || parts.back().graph != graph) parts.push_back({graph, first});
    parts.back().count += end - std::exchange(first, end);
  }
  if (std::ranges::any_of(parts, [](const BatchPart& part) { return part.count == 0; }))
    throw Error(ErrorKind::kUsage, "a model of several graphs needs a --batch of at least 4");
  return parts;
}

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
                       .has_gates = uses_gates(model, frame.qp_code) ? 1 : 0};
  setting.conditions[2 + frame.references] = 1;
  return setting;
}

Sampler::Sampler(const Model& model, const std::vector<ClipView>& clips, int side, int pictures,
                 std::uint32_t seed)
    : model_(model),
      side_(side),
      parts_(share_out(model, pictures)),
      queues_(model.graphs.size()),
      rng_(seed) {
  for (const ClipView& clip : clips) (clip.length > 1 ? videos_ : photos_).push_back(clip);
  // Two references for each queued task, and the batch's outputs.
  for (int i = 0; i < (2 * kQueuedSteps + 1) * pictures; ++i)
    slots_.push_back(std::make_shared<int>(kUnusedSlot + 1 + i));
}

int Sampler::keyframe_count() const {
  const BatchPart& first = parts_.front();
  const auto shares_graph = [&](const auto& entry) { return graph_for(model_, entry.first) == first.graph; };
  return std::ranges::count_if(kClasses, shares_graph) == 1 ? first.count : 0;
}

const ClipView& Sampler::pick_clip(float video_share) {
  const float photo_share =
      (1 - video_share) * std::min(1.0F, static_cast<float>(photos_.size()) / kPhotosForFullShare);
  const std::vector<ClipView>& clips = videos_.empty() || rng_.chance(photo_share) ? photos_ : videos_;
  return clips[rng_.integer(0, static_cast<int>(clips.size()) - 1)];
}

Sampler::Task Sampler::start_sequence() {
  enum Kind { kStill, kPyramids, kChain };
  const int kind = rng_.pick({62, 36, 2});
  const ClipView& clip = pick_clip(kind == kStill ? 0 : kVideoShare);
  std::vector<int> spans;
  int duration = kind == kChain ? rng_.integer(kShortestChain, kLongestChain) : 0;
  // A keyframe costs the most, so it serves two mini-GOPs of their own lengths.
  for (int i = 0; kind == kPyramids && i < 2; ++i) {
    int& span = spans.emplace_back(4 << rng_.pick({1, 5, 6, 8}));
    while (clip.length > 1 && span > std::max(clip.length, 2)) span /= 2;
    duration = std::max(duration, span);
  }
  if (duration > 0 && kind == kPyramids && rng_.chance(0.15F)) duration *= 2;
  Sequence sequence{{rng_, clip, pick_clip(kVideoShare), side_, duration}, {}, {}, spans, duration};
  const float gain = rng_.chance(0.4F) ? 1.25F : rng_.log_uniform(1, 2.4F);
  sequence.chroma_gains = {gain * rng_.uniform(0.9F, 1.1F), gain * rng_.uniform(0.9F, 1.1F)};
  for (Point& wave : sequence.waves) wave = {rng_.normal(0.6F), rng_.normal(0.6F)};
  // Most effort goes where people encode. Patterns test the limits of the transforms, which show at low QPs.
  constexpr std::array<float, 4> kEdges = {kLowestQp, 15, 37, 47};
  const int range = rng_.pick({sequence.scene.is_pattern() ? 90.0 : 11.0, 81, 8});
  const int qp_code = kQpZeroCode + qp_codes(kEdges.at(range), kEdges.at(range + 1));
  if (kind == kChain) sequence.low_delay = {qp_code + qp_codes(0, 4), qp_codes(0, 3)};
  // The encoder gives finer steps to the blocks that later frames inherit, and the more so the more frames
  // do.
  return {.sequence = std::make_shared<Sequence>(std::move(sequence)),
          .qp_code = qp_code,
          .unevenness = kind != kChain && rng_.chance(0.5F) ? rng_.uniform(0.3F, 1.3F) : 0};
}

std::optional<Sampler::Task> Sampler::take(int graph) {
  std::deque<Task>& queue = queues_[graph];
  if (const auto fresh = std::ranges::find(queue, true, &Task::is_fresh); fresh != queue.end()) {
    fresh->is_fresh = false;
    return *fresh;
  }
  if (graph == graph_for(model_, {})) return start_sequence();
  if (queue.empty()) return std::nullopt;
  Task again = queue[rng_.integer(0, static_cast<int>(queue.size()) - 1)];
  again.is_followed = false;
  again.qp_code += qp_codes(-2, 2);
  return again;
}

void Sampler::enqueue(Task task) {
  const bool is_between = task.l1.time > task.time;
  const PlannedFrame frame{task.time,    is_between ? FrameKind::kBidirectional : FrameKind::kPredicted,
                           task.layer,   task.l0.time,
                           task.l1.time, task.l0.slot == task.l1.slot ? 1 : 2};
  const int graph = graph_for(model_, frame);
  queues_[graph].push_front(task);
  // An encoder may move a frame down a class to save time, or up one to save bits.
  task.is_followed = false;
  const auto other =
      std::ranges::find(parts_, graph, &BatchPart::graph) - parts_.begin() + rng_.pick({15, 70, 15}) - 1;
  if (other > 0 && other < std::ssize(parts_) && parts_[other].graph != graph)
    queues_[parts_[other].graph].push_front(std::move(task));
}

// One or two P frames, then a path down the B frames between the last two, which now and then forks.
void Sampler::follow_in_pyramid(const Task& task, const Picture& coded) {
  const auto add = [&](int time, int qp_rise, const Picture& l0, const Picture& l1, int layer) {
    enqueue({task.sequence, time, coded.qp_code + qp_rise, l0, l1, layer,
             std::max(task.unevenness - (layer > 0 ? 0.2F : 0), 0.0F)});
  };
  const auto halve = [&](const Picture& l0, const Picture& l1) {
    if (l1.time - l0.time > 1)
      add((l0.time + l1.time) / 2, task.layer < 3 ? qp_codes(0.5F, 4) : qp_codes(0, 3), l0, l1,
          task.layer + 1);
  };
  if (!task.l0.slot) {
    for (const int span : task.sequence->spans) add(span, qp_codes(0, 7), coded, coded, 0);
  } else if (task.layer > 0) {
    const int sides = rng_.pick({7, 7, 1});
    if (sides != 0) halve(task.l0, coded);
    if (sides != 1) halve(coded, task.l1);
  } else if (task.l0.time == 0 && 2 * coded.time <= task.sequence->duration && rng_.chance(0.5F)) {
    add(2 * coded.time, qp_codes(-2, 2), coded, coded, 0);
  } else {
    halve(task.l0, coded);
  }
}

// In low delay every eighth frame is better than the even ones, and those are better than the odd ones. The
// latest of the best before the L0 reference is the second reference.
void Sampler::follow(const Task& task, const Picture& coded) {
  const Sequence& sequence = *task.sequence;
  if (!sequence.low_delay) return follow_in_pyramid(task, coded);
  const int time = coded.time + 1;
  if (time > sequence.duration) return;
  const auto [best, rise] = *sequence.low_delay;
  const int layer = time % kLowDelayPeriod == 0 ? 0 : 1 + time % 2;
  const Picture& second = coded.time == 0 ? coded : (task.l0.time % kLowDelayPeriod == 0 ? task.l0 : task.l1);
  enqueue({task.sequence, time, best + layer * rise + qp_codes(-0.7F, 0.7F), coded, second, layer});
}

void Sampler::add_picture(const Task& task, const Picture& output, Batch& batch) {
  const Sequence& sequence = *task.sequence;
  const int references = !task.l0.slot ? 0 : (task.l0.slot == task.l1.slot ? 1 : 2);
  batch.shots.push_back(sequence.scene.at(task.time, rng_));
  FrameSetting& setting = batch.settings.emplace_back(
      setting_for(model_, {output.qp_code, references, task.l0.qp_code + task.l1.qp_code}));
  setting.l0 = references == 0 ? kUnusedSlot : *task.l0.slot;
  setting.l1 = references == 0 ? kUnusedSlot : *task.l1.slot;
  setting.output = *output.slot;
  std::ranges::copy(sequence.chroma_gains, setting.chroma_gains);
  setting.seed = rng_.bits();
  setting.loss_weight = sequence.scene.has_graphics() ? kGraphicsLossWeight : 1;
  const int columns = ceil_div(side_, kStepBlock);
  for (int y = 0; y < columns; ++y) {
    for (int x = 0; x < columns; ++x) {
      float height = rng_.uniform(-0.3F, 0.3F);
      for (const Point& wave : sequence.waves)
        height += std::sin(wave.x * static_cast<float>(x + 100) + wave.y * static_cast<float>(y));
      const int code = output.qp_code + kQpMapUnit * static_cast<int>(std::lround(task.unevenness * height));
      batch.block_steps.push_back(model_.step(clamped(code, 0, kQpCodes - 1)));
    }
  }
}

Batch Sampler::next() {
  Batch batch;
  std::vector<std::pair<Task, Picture>> coded;
  auto slot = slots_.begin();
  for (const BatchPart& part : parts_) {
    for (int i = 0; i < part.count; ++i) {
      const std::optional<Task> taken = take(part.graph);
      Task task = taken ? *taken : start_sequence();
      slot =
          std::find_if(slot, slots_.end(), [](const auto& candidate) { return candidate.use_count() == 1; });
      const Picture output{task.time, clamped(task.qp_code, qp_code_of(kLowestQp), qp_code_of(kHighestQp)),
                           *slot};
      add_picture(task, output, batch);
      // In the first steps there is nothing to refer to yet, and the picture only fills its place.
      if (!taken) batch.settings.back().loss_weight = 0;
      task.is_followed = task.is_followed && taken;
      coded.emplace_back(std::move(task), output);
    }
  }
  for (const auto& [task, output] : coded) {
    if (task.is_followed) follow(task, output);
  }
  // The newest tasks come first, but no chain may be dropped or kept waiting.
  const auto urgency = [](const Task& task) {
    return !task.is_fresh ? 0 : (task.sequence->low_delay ? 2 : 1);
  };
  for (std::size_t graph = 0; graph < queues_.size(); ++graph) {
    std::deque<Task>& queue = queues_[graph];
    std::size_t room = 0;
    for (const BatchPart& part : parts_)
      room += part.graph == static_cast<int>(graph) ? kQueuedSteps * part.count : 0;
    std::ranges::stable_sort(queue, std::greater(), urgency);
    queue.resize(std::min(queue.size(), room));
  }
  return batch;
}

}  // namespace nvc::train
