#include "codec/encoder/analyser.h"

#include "codec/encoder/tpl.h"
#include "kernels/runtime/file_memory.h"
#include "kernels/table.h"

namespace nvc {
namespace {

// In steps: the size of a coefficient that counts as half coded. Both are tuned on held-out clips.
constexpr float kMeasureThreshold = 0.2F;
constexpr float kFilterThreshold = 0.6F;
// Larger pictures fill a GPU by themselves.
constexpr std::size_t kLargestWithLanes = std::size_t{4096} * 2304;
constexpr std::size_t kGpuLanes = 4;
constexpr std::size_t kLaneBytesPerPixel = 48;
constexpr std::size_t kReturnBytesPerCell = sizeof(MotionCell) + 2;

ReturnPath return_path_in(const Buffer& memory) {
  const std::size_t cells = memory.size() / kReturnBytesPerCell;
  std::uint8_t* gains = memory.data<std::uint8_t>() + cells * sizeof(MotionCell);
  return {memory.data<MotionCell>(), gains, gains + cells};
}

}  // namespace

Analyser::Lane::Lane(Device& device, int width, int height)
    : search(device, width, height),
      from_l0(Picture::allocate(device, width, height)),
      from_l1(Picture::allocate(device, width, height)),
      field(device.allocate(sizeof(MotionCell) * cell_grid(from_l0.view).size())),
      statistics(device.allocate(sizeof(CellStatistics) * cell_grid(from_l0.view).size())),
      queue(device.make_urgent_queue()) {}

Analyser::Analyser(const Engine& engine, const FrameLayout& layout, const EncoderOptions& options,
                   int held_frames)
    : device_(engine.device()),
      host_threads_(engine.host_threads()),
      layout_(layout),
      width_(padded(layout.width)),
      height_(padded(layout.height)),
      looks_ahead_(looks_ahead(options)),
      plan_(looks_ahead_ ? lookahead_plan(options.preset) : MotionPlan::rough()),
      lossless_(options.lossless),
      queue_(device_.make_urgent_queue()),
      converter_(device_, layout, *queue_),
      source_bytes_(held_frames * (converter_.layer_count() * Picture::bytes(width_, height_) +
                                   (device_.is_gpu() ? 0 : layout.bytes()))),
      spills_sources_(source_bytes_ > device_.memory_bytes() / 3),
      lane_count_(device_.is_gpu() && pixels() <= kLargestWithLanes
                      ? clamped<std::size_t>(device_.memory_bytes() / 8 / (pixels() * kLaneBytesPerPixel), 1,
                                             kGpuLanes)
                      : 1),
      profile_(options.profile) {
  if (options.preset != Preset::kPlain) probe_.emplace(device_, layout);
}

Buffer Analyser::allocate_source(std::size_t bytes, bool on_host) const {
  if (!spills_sources_ && !on_host) return device_.allocate(bytes);
  std::optional<Buffer> in_file =
      spills_sources_ && !device_.is_gpu() ? allocate_in_file(bytes) : std::nullopt;
  return in_file ? std::move(*in_file) : device_.allocate_host(bytes);
}

Frame Analyser::keep_original(const Frame& frame) {
  Frame original{layout_, allocate_source(layout_.bytes(), true).owner()};
  queue_->copy(original.data(), frame.data(), layout_.bytes());
  if (layout_.bit_depth % 8 == 0) return original;
  queue_->wait();
  const auto largest = static_cast<std::uint16_t>(layout_.max_value());
  for (std::uint16_t& value :
       std::span(static_cast<std::uint16_t*>(original.samples.get()), layout_.bytes() / 2))
    value = minimum(value, largest);
  return original;
}

SourceFrame Analyser::import(const Frame& frame) {
  StageClock clock(*queue_, profile_);
  clock.enter("input");
  if (device_.is_gpu()) uploading_.push_back(frame.samples);
  // A lossless frame needs only the luma, for its motion.
  Layers layers(lossless_ ? 1 : converter_.layer_count());
  for (Picture& layer : layers)
    layer = Picture::in(allocate_source(Picture::bytes(width_, height_), false), width_, height_);
  converter_.split(frame, layers);
  SourceFrame source{
      .timestamp = frame.timestamp, .picture = layers[0], .details = {layers.begin() + 1, layers.end()}};
  if (probe_) source.traits = probe_->probe(frame);
  if (probe_ && !lossless_) source.octiles = luma_octiles(probe_->rows());
  if (lossless_ || layout_.alpha || source.traits.is_screen()) source.original = keep_original(frame);
  clock.stop();
  return source;
}

void Analyser::keep_keyframe(SourceFrame& frame) {
  if (!probe_ || lossless_ || layout_.alpha || frame.traits.seems_drawn) return;
  queue_->wait();
  Layers layers = frame.details;
  layers.insert(layers.begin(), frame.picture);
  frame.original = converter_.join(layers);
  queue_->wait();
}

Analyser::ReferenceViews Analyser::weighted_references(Lane& lane, const SourceFrame& frame) {
  ReferenceViews views = {frame.l0->picture.view, frame.l1->picture.view};
  for (int side = 0; side < 2; ++side) {
    // In low delay, L0 stands in for L1.
    const ReferenceWeight& weight = frame.weights.at(frame.l1 == frame.l0 ? 0 : side);
    if (weight == ReferenceWeight()) continue;
    Picture& weighted = lane.weighted.at(side);
    if (weighted.memory.size() == 0) weighted = Picture::allocate(device_, width_, height_);
    device_.kernels().layers.weigh(*lane.queue,
                                   {std::exchange(views.at(side), weighted.view), weighted.view, weight});
  }
  return views;
}

PredictedSource Analyser::predict(Lane& lane, const SourceFrame& frame, const ReferenceViews& references,
                                  float threshold) {
  device_.kernels().motion.compensate(
      *lane.queue,
      {references[0], references[1], lane.field.data<MotionCell>(), lane.from_l0.view, lane.from_l1.view});
  return {frame.picture.view, lane.from_l0.view, lane.from_l1.view, threshold};
}

void Analyser::measure(SourceFrame& frame, float step, Motion motion) {
  if (next_lane_ == lanes_.size()) lanes_.emplace_back(device_, width_, height_);
  Lane& lane = lanes_[std::exchange(next_lane_, (next_lane_ + 1) % lane_count_)];
  Queue& queue = *lane.queue;
  StageClock clock(queue, profile_);
  clock.enter("lookahead");
  const ReferenceViews references = weighted_references(lane, frame);
  if (frame.plan.references == 0) {
    queue.zero(lane.field.data(), lane.field.size());
  } else if (motion == Motion::kKept) {
    queue.copy(lane.field.data(), frame.field.data(), lane.field.size());
  } else {
    lane.search.search(queue, plan_, frame.picture.view, references[0], references[1],
                       frame.plan.references == 2, step, lane.field.data<MotionCell>());
    frame.search_result = device_.allocate(lane.search.result_bytes());
    lane.search.save_result(queue, frame.search_result.data<MotionCell>());
  }
  device_.kernels().analysis.measure(queue, {predict(lane, frame, references, step * kMeasureThreshold),
                                             lane.statistics.data<CellStatistics>()});
  const auto download = [&](Buffer& to, const Buffer& from) {
    to = device_.allocate_host(from.size());
    queue.copy(to.data(), from.data(), from.size());
  };
  download(frame.field, lane.field);
  download(frame.statistics, lane.statistics);
  clock.stop();
}

void Analyser::verify_weights(SourceFrame& frame, float step) {
  const auto bits_of = [&](SourceFrame& measured, Motion motion) {
    measure(measured, step, motion);
    wait();
    std::int64_t bits = 0;
    for (const CellStatistics& cell : measured.cells()) bits += cell.inter_bits;
    return bits;
  };
  wait();
  const std::int64_t weighted_bits = bits_of(frame, Motion::kSearched);
  // In 16ths of a bit.
  constexpr int kWeightBits = 16 * 48;
  const std::int64_t bar = weighted_bits + weighted_bits / 32 + kWeightBits;
  SourceFrame plain = frame;
  plain.weights = {};
  // Most guesses come from things that enter the picture, and fail even with their own vectors. But the
  // temporal filter needs the plain frame's.
  if ((!looks_ahead_ && bits_of(plain, Motion::kKept) < bar) || bits_of(plain, Motion::kSearched) < bar)
    frame = std::move(plain);
}

void Analyser::measure_without_motion(SourceFrame& frame, float step) {
  StageClock clock(*queue_, profile_);
  clock.enter("lookahead");
  frame.statistics = device_.allocate_host(sizeof(CellStatistics) * cell_grid(frame.picture.view).size());
  if (statistics_.size() == 0) statistics_ = device_.allocate(frame.statistics.size());
  device_.kernels().analysis.measure(*queue_, {{frame.picture.view, frame.l0->picture.view,
                                                frame.l1->picture.view, step * kMeasureThreshold},
                                               statistics_.data<CellStatistics>()});
  queue_->copy(frame.statistics.data(), statistics_.data(), statistics_.size());
  clock.stop();
}

void Analyser::propagate(std::span<const Dependent> dependents) {
  if (dependents.empty()) return;
  StageClock clock(*lanes_.front().queue, profile_);
  clock.enter("lookahead");
  if (return_path_.size() == 0) {
    residual_ = Picture::allocate(device_, width_, height_);
    return_path_ = device_.allocate(kReturnBytesPerCell * cell_grid(residual_.view).size());
  }
  std::vector<Buffer> host_paths;
  std::vector<Propagation> propagations;
  for (const Dependent& dependent : dependents) {
    host_paths.push_back(device_.allocate_host(return_path_.size()));
    propagations.push_back({dependent.frame, dependent.boost, return_path_in(host_paths.back())});
  }
  propagate_tpl(propagations, host_threads_);

  clock.enter("temporal filter");
  for (std::size_t i = 0; i < dependents.size(); ++i)
    filter_references(*dependents[i].frame, dependents[i].step, host_paths[i]);
  clock.stop();
}

void Analyser::filter_references(const SourceFrame& frame, float step, const Buffer& host_path) {
  Lane& lane = lanes_.front();
  Queue& queue = *lane.queue;
  const KernelTable& kernels = device_.kernels();
  if (device_.is_gpu()) uploading_.push_back(host_path.owner());
  queue.copy(return_path_.data(), host_path.data(), host_path.size());
  queue.copy(lane.field.data(), frame.field.data(), frame.field.size());
  kernels.analysis.uncoded_residual(
      queue,
      {predict(lane, frame, weighted_references(lane, frame), step * kFilterThreshold), residual_.view});
  const ReturnPath path = return_path_in(return_path_);
  kernels.motion.compensate(
      queue, {residual_.view, residual_.view, path.field, lane.from_l0.view, lane.from_l1.view});
  kernels.analysis.correct(queue, {frame.l0->picture.view, lane.from_l0.view, path.l0_gains});
  if (frame.plan.references == 2)
    kernels.analysis.correct(queue, {frame.l1->picture.view, lane.from_l1.view, path.l1_gains});
}

void Analyser::wait() {
  queue_->wait();
  for (Lane& lane : lanes_) lane.queue->wait();
  uploading_.clear();
}

}  // namespace nvc
