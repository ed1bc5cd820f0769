#include "codec/decoder/reconstructor.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "codec/decoder/intra_block_copy.h"
#include "kernels/table.h"
#include "nn/conditions.h"
#include "nn/gates.h"

namespace nvc {

Reconstructor::Reconstructor(const Engine& engine, const FrameLayout& layout, Direction direction,
                             Queue& queue, StageClock& clock)
    : engine_(engine),
      layout_(layout),
      width_(padded(layout.width)),
      height_(padded(layout.height)),
      direction_(direction),
      queue_(queue),
      clock_(clock),
      executor_(engine.weights(), direction, round_up(width_, kStepBlock), round_up(height_, kStepBlock)),
      field_(engine.device().allocate(sizeof(MotionCell) * (width_ / kCellSize) * (height_ / kCellSize))),
      host_field_(engine.device().allocate_host(field_.size())),
      ground_(engine.device().allocate(sizeof(KeyframeColour::ground))),
      copies_(engine.device().allocate(BlockMap(width_, height_).copies.size())),
      from_past_(Picture::allocate(engine.device(), width_, height_)),
      from_future_(Picture::allocate(engine.device(), width_, height_)),
      host_steps_(engine.device().allocate_host(sizeof(float) * copies_.size())),
      steps_(engine.device().allocate(host_steps_.size())),
      host_conditions_(engine.device().allocate_host(sizeof(float) * condition_count(engine.model()))),
      conditions_(engine.device().allocate(host_conditions_.size())),
      staging_memory_(engine.device().allocate(layout.bytes())),
      staging_{staging_memory_.data(), layout.width, layout.height, layout.bit_depth} {}

std::vector<std::uint32_t> Reconstructor::pass_sizes() const {
  std::vector<std::uint32_t> sizes;
  for (const Node& node : engine_.model().graph.nodes) {
    if (std::holds_alternative<LatentOp>(node.op)) sizes.push_back(executor_.tensor(node.output).size());
  }
  return sizes;
}

const float* Reconstructor::upload_steps(const FrameJob& job) {
  const BlockMap& map = job.blocks;
  const std::vector<float>& steps = engine_.model().array<float>("steps");
  std::transform(map.offsets.begin(), map.offsets.end(), host_steps_.data<float>(), [&](int offset) {
    return steps[clamped(job.coded.header.qp_code + offset * kQpMapUnit, 0, kQpCodes - 1)];
  });
  queue_.copy(steps_.data(), host_steps_.data(), steps_.size());
  return steps_.data<float>();
}

const std::uint8_t* Reconstructor::upload_copies(const FrameJob& job) {
  queue_.copy(copies_.data(), job.blocks.copies.data(), copies_.size());
  return copies_.data<std::uint8_t>();
}

void Reconstructor::fill_with_ground(const KeyframeColour& colour) {
  queue_.copy(ground_.data(), colour.ground.data(), ground_.size());
  // Padding spreads the one pixel.
  engine_.device().kernels().picture.import_frame(queue_, {ground_.data(), 1, 1, 10}, from_past_.view);
  queue_.zero(field(), field_.size());
}

// Each cell may depend on the one before, so this runs on the host.
void Reconstructor::repeat_base(const PictureView& base) {
  const Picture host = Picture::download(engine_.device(), queue_, base);
  apply_repeats(host_field(), host.view);
  queue_.copy(from_past_.view.samples, host.view.samples, host.memory.size());
  // The network sees no motion.
  std::ranges::fill(host_field(), still_cell(false));
  queue_.copy(field(), host_field_.data(), field_.size());
  queue_.wait();
}

const Prediction& Reconstructor::predict(FrameJob& job) {
  clock_.enter("motion compensation");
  Reference& own = *job.own;
  own.qp_code = job.coded.header.qp_code;
  own.colour = job.past ? job.past->colour : job.coded.colour;
  own.picture = Picture::allocate(engine_.device(), width_, height_);
  const bool intra = job.kind() == FrameKind::kIntra;
  prediction_ = {from_past_.view,
                 intra ? from_past_.view : from_future_.view,
                 engine_.model().step(own.qp_code),
                 job.blocks.varies_qp() ? upload_steps(job) : nullptr,
                 own.colour.gain(1),
                 own.colour.gain(2)};
  if (!intra) {
    engine_.device().kernels().motion.compensate(queue_, {job.past->picture.view, job.future->picture.view,
                                                          field(), from_past_.view, from_future_.view});
  } else if (job.repeats_base()) {
    repeat_base(job.past->picture.view);
  } else {
    fill_with_ground(own.colour);
  }
  return prediction_;
}

const TensorView& Reconstructor::port(const FrameJob& job, Port id) const {
  return job.blocks.mosaic ? mosaic_->port(id) : executor_.tensor(id);
}

void Reconstructor::make_features(const FrameJob& job) {
  clock_.enter("features");
  if (job.blocks.mosaic) {
    if (!mosaic_) mosaic_.emplace(engine_.device(), engine_.model().graph, direction_, width_, height_);
    prediction_.left_out = upload_copies(job);
    executor_.resize(job.blocks.columns * kStepBlock, mosaic_height(job.blocks));
  } else {
    executor_.resize(width_, height_);
  }
  const PictureKernels& kernels = engine_.device().kernels().picture;
  if (direction_ == Direction::kEncode)
    kernels.residual(queue_,
                     {prediction_, job.source.view, port(job, kSourceResidualPort), port(job, kFitPort)});
  kernels.features(queue_, {prediction_, field(), port(job, kDetailPort), port(job, kDifferencePort),
                            port(job, kSidePort)});
  if (job.blocks.mosaic) mosaic_->gather(queue_, job.blocks, executor_);
}

void Reconstructor::run_network(FrameJob& job, const SymbolSource& symbols) {
  make_features(job);
  const FrameConditions frame{job.coded.header.qp_code, job.references(),
                              job.past ? job.past->qp_code + job.future->qp_code : 0};
  const std::vector<float> conditions = compute_conditions(engine_.model(), frame);
  std::copy(conditions.begin(), conditions.end(), host_conditions_.data<float>());
  queue_.copy(conditions_.data(), host_conditions_.data(), conditions_.size());
  std::function<void(const Node&)> on_node;
  if (engine_.on_node) on_node = [this](const Node& node) { engine_.on_node(queue_, executor_, node); };
  executor_.run(queue_, conditions_.data<float>(), symbols, clock_, on_node);

  clock_.enter("reconstruction");
  if (job.blocks.mosaic) mosaic_->scatter(queue_, executor_);
  const TensorView& gates = port(job, kGatesPort);
  if (!uses_gates(engine_.model(), frame.qp_code)) queue_.zero(gates.data, gates.size() * sizeof(float));
  engine_.device().kernels().picture.reconstruct(
      queue_, {prediction_, port(job, kResidualPort), gates, job.own->picture.view});
}

void Reconstructor::copy_blocks(FrameJob& job) {
  if (!job.blocks.copies_any()) return;
  clock_.enter("reconstruction");
  const std::uint8_t* const copies =
      prediction_.left_out != nullptr ? prediction_.left_out : upload_copies(job);
  engine_.device().kernels().copy.copy(queue_, {prediction_, copies, job.own->picture.view});
}

void Reconstructor::download(FrameJob& job) {
  clock_.enter("output");
  job.output = {layout_, engine_.device().allocate_host(layout_.bytes()).owner(), job.place.timestamp};
  engine_.device().kernels().picture.export_frame(queue_, job.own->picture.view, staging_);
  queue_.copy(job.output.data(), staging_.samples, layout_.bytes());
  if (!job.keep_on_device) return;
  job.output.device_samples = engine_.device().allocate(layout_.bytes()).owner();
  queue_.copy(job.output.device_samples.get(), staging_.samples, layout_.bytes());
}

void Reconstructor::finish(FrameJob& job) {
  clock_.enter("output");
  queue_.wait();
  job.output_hash = XXH3_64bits(job.output.data(), layout_.bytes());
  clock_.stop();
}

}  // namespace nvc
