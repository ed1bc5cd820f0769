#include "codec/decoder/reconstructor.h"

#include <algorithm>

#include "codec/decoder/intra_block_copy.h"
#include "kernels/table.h"
#include "nn/gates.h"

namespace nvc {

Reconstructor::Reconstructor(const Engine& engine, const FrameLayout& layout, bool halved,
                             Direction direction, Queue& queue, StageClock& clock)
    : engine_(engine),
      width_(padded(layout.halved(halved).width)),
      height_(padded(layout.halved(halved).height)),
      direction_(direction),
      queue_(queue),
      clock_(clock),
      field_(engine.device().allocate(sizeof(MotionCell) * (width_ / kCellSize) * (height_ / kCellSize))),
      host_field_(engine.device().allocate_host(field_.size())),
      dc_(engine.device().allocate(sizeof(KeyframeParameters::dc))),
      skips_(engine.device().allocate(BlockMap(width_, height_).skips.size())),
      from_l0_(Picture::allocate(engine.device(), width_, height_)),
      from_l1_(Picture::allocate(engine.device(), width_, height_)),
      host_steps_(engine.device().allocate_host(sizeof(float) * skips_.size())),
      steps_(engine.device().allocate(host_steps_.size())),
      host_conditions_(engine.device().allocate_host(sizeof(float) * condition_count(engine.model()))),
      conditions_(engine.device().allocate(host_conditions_.size())),
      converter_(engine.device(), layout, queue, halved),
      deriver_(engine.device(), queue, cell_grid(from_l0_.view)) {}

GraphSet& Reconstructor::graphs() {
  return graphs_ ? *graphs_ : graphs_.emplace(engine_, direction_, FrameLayout{width_, height_});
}

ActiveBlocks& Reconstructor::active_blocks() {
  return active_blocks_ ? *active_blocks_
                        : active_blocks_.emplace(engine_.device(), direction_, width_, height_);
}

const float* Reconstructor::upload_steps() {
  const std::vector<float>& steps = engine_.model().array<float>("steps");
  std::ranges::transform(blocks_->offsets, host_steps_.data<float>(), [&](int offset) {
    return steps[clamped(frame_.qp_code + offset * kQpMapUnit, 0, kQpCodes - 1)];
  });
  queue_.copy(steps_.data(), host_steps_.data(), steps_.size());
  return steps_.data<float>();
}

const std::uint8_t* Reconstructor::upload_skips() {
  queue_.copy(skips_.data(), blocks_->skips.data(), skips_.size());
  return skips_.data<std::uint8_t>();
}

void Reconstructor::predict_dc(const std::uint16_t* values) {
  queue_.copy(dc_.data(), values, dc_.size());
  // Padding spreads the one pixel.
  engine_.device().kernels().picture.import_frame(queue_, {dc_.data(), 1, 1, 10}, from_l0_.view);
  queue_.zero(field(), field_.size());
}

// Each cell may depend on the one before, so this runs on the host.
void Reconstructor::predict_by_block_copy(const PictureView& base) {
  const Picture host = Picture::download(engine_.device(), queue_, base);
  apply_block_copies(host_field(), host.view);
  queue_.copy(from_l0_.view.samples, host.view.samples, host.memory.size());
  // The network sees no motion.
  std::ranges::fill(host_field(), still_cell(false));
  queue_.copy(field(), host_field_.data(), field_.size());
  queue_.wait();
}

void Reconstructor::weigh(Layers& layers, ReferenceWeight weight) {
  if (weight == ReferenceWeight()) return;
  const Layers unweighted = layers;
  for (Picture& layer : layers) {
    const PictureView from = layer.view;
    layer = Picture::allocate(engine_.device(), width_, height_);
    engine_.device().kernels().layers.weigh(queue_, {from, layer.view, weight});
    // Details have no brightness.
    weight.offset = 0;
  }
  queue_.wait();
}

void Reconstructor::start(const CodedFrame& coded, const References& references) {
  const auto& [l0, l1, own, long_term] = references;
  references.start(coded);
  own_ = own.get();
  own->layers.resize(converter_.layer_count());
  if (!l0) return;
  clock_.enter("motion compensation");
  const auto layers_of = [&](const DecodedPicture& picture) {
    return picture.layers.empty() ? converter_.split(picture.frame) : picture.layers;
  };
  references_[0] = layers_of(*l0);
  references_[1] = l1 == l0 ? references_[0] : layers_of(*l1);
  reference_qp_codes_ = l0->qp_code + l1->qp_code;
  for (int side = 0; side < 2; ++side) weigh(references_.at(side), coded.header.weights.at(side));
}

void Reconstructor::start_alpha(const References& references, DecodedPicture& result) {
  own_ = &result;
  result.layers.resize(2);
  if (!references.l0) return;
  references_ = {Layers{{}, converter_.split_alpha(references.l0->frame)},
                 Layers{{}, converter_.split_alpha(references.l1->frame)}};
  reference_qp_codes_ = references.l0->qp_code + references.l1->qp_code;
}

const DerivedFields& Reconstructor::derive_motion(const CodedFrame& coded, const References& references,
                                                  const Derivation& derivation) {
  clock_.enter("motion derivation");
  return deriver_.derive(derivation, references, coded.reference_count() == 2, reference(0), reference(1));
}

const Prediction& Reconstructor::predict(const CodedFrame& coded, int layer, const CodedDetail& detail,
                                         const BlockMap& blocks) {
  static constexpr std::array<std::uint16_t, kPlanes> kNoDetail = {512, 512, 512};
  clock_.enter("motion compensation");
  const bool is_base = layer == 0;
  const int qp_code = is_base ? coded.header.qp_code : detail.qp_code;
  executor_ = &graphs().executor(is_base ? coded.header.graph : detail.graph);
  picture_ = (own_->layers.at(layer) = Picture::allocate(engine_.device(), width_, height_)).view;
  frame_ = {qp_code, coded.reference_count(), reference_qp_codes_ + 2 * (qp_code - coded.header.qp_code)};
  blocks_ = &blocks;
  prediction_ = {from_l0_.view,
                 coded.is_intra() ? from_l0_.view : from_l1_.view,
                 engine_.model().step(qp_code),
                 blocks.varies_qp() ? upload_steps() : nullptr,
                 is_base ? own_->keyframe.gain(1) : 1,
                 is_base ? own_->keyframe.gain(2) : 1};
  if (!coded.is_intra()) {
    engine_.device().kernels().motion.compensate(
        queue_, {references_[0].at(layer).view, references_[1].at(layer).view, field(), from_l0_.view,
                 from_l1_.view});
  } else if (coded.has_hidden_layer() && is_base) {
    predict_by_block_copy(reference(0));
  } else {
    predict_dc(is_base ? own_->keyframe.dc.data() : kNoDetail.data());
  }
  return prediction_;
}

// The kernels fill every port, so one that the graph does not use needs memory too.
const TensorView& Reconstructor::port(Port id) {
  const std::optional<TensorId> tensor = tensor_of(executor_->graph(), id);
  return tensor && !blocks_->packed ? executor_->tensor(*tensor) : active_blocks().port(id);
}

void Reconstructor::make_features() {
  clock_.enter("features");
  if (blocks_->packed) {
    prediction_.skips = upload_skips();
    executor_->resize(blocks_->columns * kStepBlock, blocks_->packed_height());
  } else {
    executor_->resize(width_, height_);
  }
  engine_.device().kernels().picture.features(
      queue_, {prediction_, field(), port(kDetailPort), port(kDifferencePort), port(kSidePort)});
}

void Reconstructor::run_network(const SymbolSource& symbols) {
  if (blocks_->packed) active_blocks().gather(queue_, *blocks_, *executor_);
  std::ranges::copy(compute_conditions(engine_.model(), frame_), host_conditions_.data<float>());
  queue_.copy(conditions_.data(), host_conditions_.data(), conditions_.size());
  std::function<void(const Node&)> on_node;
  if (engine_.on_node) on_node = [this](const Node& node) { engine_.on_node(queue_, *executor_, node); };
  executor_->run(queue_, conditions_.data<float>(), symbols, clock_, on_node);

  clock_.enter("reconstruction");
  if (blocks_->packed) active_blocks().scatter(queue_, *executor_);
  const TensorView& gates = port(kGatesPort);
  if (!uses_gates(engine_.model(), frame_.qp_code) || !tensor_of(executor_->graph(), kGatesPort))
    queue_.zero(gates.data, gates.size() * sizeof(float));
  engine_.device().kernels().picture.reconstruct(queue_, {prediction_, port(kResidualPort), gates, picture_});
}

void Reconstructor::predict_skip_blocks() {
  if (!blocks_->skips_any()) return;
  clock_.enter("reconstruction");
  const std::uint8_t* const skips = prediction_.skips != nullptr ? prediction_.skips : upload_skips();
  engine_.device().kernels().skip.predict(queue_, {prediction_, skips, picture_});
}

}  // namespace nvc
