#include "codec/encoder/analyser.h"

#include "kernels/runtime/file_memory.h"
#include "kernels/search/padding.h"
#include "kernels/search/tpl.h"
#include "kernels/table.h"
#include "nn/model.h"

namespace nvc {
namespace {

// In steps: the size of a coefficient that counts as half coded. Both are tuned on held-out clips.
constexpr float kMeasureThreshold = 0.2F;
constexpr float kFilterThreshold = 0.6F;
// Larger pictures fill a GPU by themselves.
constexpr std::size_t kLargestWithLanes = std::size_t{4096} * 2304;
constexpr std::size_t kGpuLanes = 4;
constexpr std::size_t kLaneBytesPerPixel = 48;

// In 16ths of a bit.
std::int64_t inter_bits(const SourceFrame& frame) {
  std::int64_t bits = 0;
  for (const CellStatistics& cell : frame.cells()) bits += cell.inter_bits;
  return bits;
}

}  // namespace

Analyser::Lane::Lane(Device& device, int width, int height)
    : search(device, width, height),
      from_l0(Picture::allocate(device, width, height)),
      from_l1(Picture::allocate(device, width, height)),
      queue(device.make_urgent_queue()) {}

Analyser::Analyser(const Engine& engine, const FrameLayout& layout, const EncoderOptions& options,
                   int held_frames)
    : device_(engine.device()),
      model_(engine.model()),
      layout_(layout),
      width_(padded(layout.width)),
      height_(padded(layout.height)),
      analysis_(analysis_for(options)),
      plan_(analysis_ != Analysis::kNone ? lookahead_plan(options.preset) : MotionPlan::rough()),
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

Picture Analyser::allocate_picture(const FrameLayout& layout) const {
  const int width = padded(layout.width);
  const int height = padded(layout.height);
  return Picture::in(allocate_source(Picture::bytes(width, height), false), width, height);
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
  for (Picture& layer : layers) layer = allocate_picture(layout_);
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
      {references[0], references[1], frame.field.data<MotionCell>(), lane.from_l0.view, lane.from_l1.view});
  // The padding counts as predicted exactly.
  for (const Picture* predicted : {&lane.from_l0, &lane.from_l1}) {
    if (is_padded(layout_))
      device_.kernels().analysis.blend_padding(
          *lane.queue,
          {predicted->view, frame.picture.view, frame.picture.view, layout_.width, layout_.height});
  }
  return {frame.picture.view, lane.from_l0.view, lane.from_l1.view, step_of(frame) * threshold};
}

float Analyser::step_of(const SourceFrame& frame) const { return model_.step(frame.measured_qp_code); }

Analyser::Lane& Analyser::next_lane() {
  if (next_lane_ == lanes_.size()) lanes_.emplace_back(device_, width_, height_);
  return lanes_[std::exchange(next_lane_, (next_lane_ + 1) % lane_count_)];
}

Buffer Analyser::download(Queue& queue, const Buffer& from) {
  return device_.is_gpu() ? device_.download(queue, from.data(), from.size()) : from;
}

void Analyser::measure_cells(Queue& queue, SourceFrame& frame, const PredictedSource& predicted) {
  frame.on_device.statistics = device_.allocate(sizeof(CellStatistics) * cells().size());
  device_.kernels().analysis.measure(queue, {predicted, frame.on_device.statistics.data<CellStatistics>()});
  frame.on_host.statistics = download(queue, frame.on_device.statistics);
}

void Analyser::measure(SourceFrame& frame) {
  Lane& lane = next_lane();
  Queue& queue = *lane.queue;
  StageClock clock(queue, profile_);
  clock.enter("lookahead");
  const ReferenceViews references = weighted_references(lane, frame);
  frame.field = device_.allocate(sizeof(MotionCell) * cells().size());
  if (frame.plan.references == 0) {
    queue.zero(frame.field.data(), frame.field.size());
  } else {
    lane.search.search(queue, plan_, frame.picture.view, references[0], references[1],
                       frame.plan.references == 2, step_of(frame), frame.field.data<MotionCell>());
    frame.search_result = device_.allocate(lane.search.result_bytes());
    lane.search.save_result(queue, frame.search_result.data<MotionCell>());
  }
  measure_cells(queue, frame, predict(lane, frame, references, kMeasureThreshold));
  clock.stop();
}

void Analyser::measure_with_its_field(SourceFrame& frame) {
  Lane& lane = next_lane();
  StageClock clock(*lane.queue, profile_);
  clock.enter("lookahead");
  measure_cells(*lane.queue, frame,
                predict(lane, frame, weighted_references(lane, frame), kMeasureThreshold));
  clock.stop();
}

void Analyser::verify_weights(std::span<SourceFrame* const> frames) {
  if (frames.empty()) return;
  // An analysis has waited for the imports, and now has other frames under way.
  if (analysis_ == Analysis::kNone) wait();
  for (SourceFrame* frame : frames) measure(*frame);
  // Measures a copy of each frame without its weights, and takes that unless it is clearly worse.
  const auto challenge = [&](const auto& is_due, void (Analyser::*measure_plain)(SourceFrame&)) {
    std::vector<std::pair<SourceFrame*, SourceFrame>> rivals;
    for (SourceFrame* frame : frames) {
      if (frame->weights == ReferenceWeights() || !is_due(*frame)) continue;
      SourceFrame& plain = rivals.emplace_back(frame, *frame).second;
      plain.weights = {};
      (this->*measure_plain)(plain);
    }
    wait();
    for (auto& [frame, plain] : rivals) {
      constexpr int kWeightBits = 16 * 48;
      const std::int64_t weighted = inter_bits(*frame);
      if (inter_bits(plain) < weighted + weighted / 32 + kWeightBits) *frame = std::move(plain);
    }
  };
  // Most guesses come from things that enter the picture, and fail even with their own vectors. But the
  // temporal filter needs the plain frame's.
  if (analysis_ != Analysis::kAll) {
    wait();
    challenge([&](const SourceFrame& frame) { return !is_analysed(frame.plan, analysis_); },
              &Analyser::measure_with_its_field);
  }
  challenge([](const SourceFrame& /*frame*/) { return true; }, &Analyser::measure);
}

void Analyser::measure_without_motion(SourceFrame& frame) {
  StageClock clock(*queue_, profile_);
  clock.enter("lookahead");
  measure_cells(*queue_, frame,
                {frame.picture.view, frame.l0->picture.view, frame.l1->picture.view,
                 step_of(frame) * kMeasureThreshold});
  clock.stop();
}

void Analyser::propagate(std::span<SourceFrame* const> mini_gop, float boost) {
  Queue& queue = *lanes_.front().queue;
  StageClock clock(queue, profile_);
  for (SourceFrame* frame : mini_gop) {
    frame->on_device.inherited = device_.allocate(sizeof(float) * cells().size());
    queue.zero(frame->on_device.inherited.data(), frame->on_device.inherited.size());
  }
  for (std::size_t place = mini_gop.size(); place-- > 0;) {
    SourceFrame& frame = *mini_gop[place];
    clock.enter("lookahead");
    frame.on_host.inherited = download(queue, frame.on_device.inherited);
    if (frame.plan.references == 0) continue;
    pass_weights_back(frame, frame.plan.layer == 0 ? boost : 1);
    if (frame.plan.layer == 0) frame.l0->on_host.inherited = download(queue, frame.l0->on_device.inherited);
    clock.enter("temporal filter");
    filter_references(frame);
  }
  clock.stop();
}

void Analyser::pass_weights_back(const SourceFrame& frame, float boost) {
  Queue& queue = *lanes_.front().queue;
  const AnalysisKernels& kernels = device_.kernels().analysis;
  if (receipts_.size() == 0) {
    const std::size_t count = cells().size();
    residual_ = Picture::allocate(device_, width_, height_);
    way_back_ = device_.allocate(count * sizeof(MotionCell));
    gains_ = device_.allocate(2 * count);
    receipts_ = device_.allocate(2 * count * sizeof(TplReceipt));
  }
  const auto inherited = [](const SourceFrame& of) { return of.on_device.inherited.data<float>(); };
  queue.zero(receipts_.data(), receipts_.size());
  kernels.scatter(queue,
                  {cells(), frame.field.data<MotionCell>(), frame.on_device.statistics.data<CellStatistics>(),
                   inherited(frame), boost, receipts_.data<TplReceipt>()});
  kernels.gather(queue, {cells(),
                         receipts_.data<TplReceipt>(),
                         {inherited(*frame.l0), inherited(*frame.l1)},
                         way_back_.data<MotionCell>(),
                         gains_.data<std::uint8_t>()});
}

void Analyser::filter_references(const SourceFrame& frame) {
  Lane& lane = lanes_.front();
  Queue& queue = *lane.queue;
  const KernelTable& kernels = device_.kernels();
  kernels.analysis.uncoded_residual(
      queue, {predict(lane, frame, weighted_references(lane, frame), kFilterThreshold), residual_.view});
  kernels.motion.compensate(queue, {residual_.view, residual_.view, way_back_.data<MotionCell>(),
                                    lane.from_l0.view, lane.from_l1.view});
  const auto* const gains = gains_.data<std::uint8_t>();
  kernels.analysis.correct(queue, {frame.l0->picture.view, lane.from_l0.view, gains});
  if (frame.plan.references == 2)
    kernels.analysis.correct(queue, {frame.l1->picture.view, lane.from_l1.view, gains + cells().size()});
}

void Analyser::wait() {
  queue_->wait();
  for (Lane& lane : lanes_) lane.queue->wait();
  uploading_.clear();
}

}  // namespace nvc
