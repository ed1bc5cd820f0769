#include "codec/reconstructor.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "codec/qp_map.h"
#include "kernels/kernel_table.h"
#include "nn/conditions.h"
#include "nn/gates.h"

namespace nvc {

Reconstructor::Reconstructor(const Engine& engine, const FrameLayout& layout, Direction direction,
                             Queue& queue, StageClock& clock)
    : engine_(engine),
      layout_(layout),
      width_(round_up(layout.width, kPictureAlignment)),
      height_(round_up(layout.height, kPictureAlignment)),
      queue_(queue),
      clock_(clock),
      executor_(engine.weights(), direction, width_, height_),
      field_(engine.device().allocate(sizeof(MotionCell) * (width_ / kCellSize) * (height_ / kCellSize))),
      grey_pixel_(engine.device().upload(queue, std::vector<std::uint8_t>(3, 128))),
      from_past_(Picture::allocate(engine.device(), width_, height_)),
      from_future_(Picture::allocate(engine.device(), width_, height_)),
      host_steps_(engine.device().allocate_host(sizeof(float) * QpMap(width_, height_).offsets.size())),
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

const float* Reconstructor::upload_steps(const CodedFrame& frame) {
  const QpMap map = decode_qp_map(*frame.qp_map, width_, height_);
  const std::vector<float>& steps = engine_.model().array<float>("steps");
  std::transform(map.offsets.begin(), map.offsets.end(), host_steps_.data<float>(), [&](int offset) {
    return steps[clamped(frame.header.qp_code + offset * kQpMapUnit, 0, kQpCodes - 1)];
  });
  queue_.copy(steps_.data(), host_steps_.data(), steps_.size());
  return steps_.data<float>();
}

const Prediction& Reconstructor::predict(const FrameJob& job) {
  const KernelTable& kernels = engine_.device().kernels();
  clock_.enter("motion compensation");
  prediction_ = {from_past_.view, from_future_.view, engine_.model().step(job.coded.header.qp_code)};
  if (job.coded.qp_map) prediction_.block_steps = upload_steps(job.coded);
  if (job.kind() == FrameKind::kIntra) {
    queue_.zero(field(), field_bytes());
    kernels.picture.import_frame(queue_, {grey_pixel_.data(), 1, 1},
                                 from_past_.view);  // padding does the rest
    prediction_.future = prediction_.past;
  } else {
    kernels.motion.compensate(queue_, {job.past->picture.view, job.future->picture.view, field(),
                                       from_past_.view, from_future_.view});
  }
  clock_.enter("features");
  kernels.picture.features(queue_,
                           {prediction_, field(), port(kDetailPort), port(kDifferencePort), port(kSidePort)});
  return prediction_;
}

void Reconstructor::reconstruct(FrameJob& job, const SymbolSource& symbols) {
  const FrameConditions frame{job.coded.header.qp_code, job.references(),
                              job.past ? job.past->qp_code + job.future->qp_code : 0};
  const std::vector<float> conditions = compute_conditions(engine_.model(), frame);
  std::copy(conditions.begin(), conditions.end(), host_conditions_.data<float>());
  queue_.copy(conditions_.data(), host_conditions_.data(), conditions_.size());
  executor_.run(queue_, conditions_.data<float>(), symbols, clock_);

  clock_.enter("reconstruction");
  if (!uses_gates(engine_.model(), frame.qp_code))
    queue_.zero(port(kGatesPort).data, port(kGatesPort).size() * sizeof(float));
  job.own->qp_code = job.coded.header.qp_code;
  job.own->picture = Picture::allocate(engine_.device(), width_, height_);
  engine_.device().kernels().picture.reconstruct(
      queue_, {prediction_, port(kResidualPort), port(kGatesPort), job.own->picture.view});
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
