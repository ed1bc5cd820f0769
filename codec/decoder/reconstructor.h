// The path from motion and symbols to a picture. The encoder makes its references with it too.
#pragma once

#include <optional>

#include "codec/common/engine.h"
#include "codec/decoder/active_blocks.h"
#include "codec/decoder/graph_set.h"
#include "codec/decoder/motion_deriver.h"
#include "nn/conditions.h"

namespace nvc {

// Call the steps in the order they are declared. Wait for the queue before the next frame or layer.
class Reconstructor {
 public:
  Reconstructor(const Engine& engine, const FrameLayout& layout, bool halved, Direction direction,
                Queue& queue, StageClock& clock);

  // Of the padded picture that is coded.
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }

  // Fill this in first if the frame has references. It is device memory.
  [[nodiscard]] MotionCell* field() const { return field_.data<MotionCell>(); }
  // The same in host memory. Intra block copy needs only this.
  [[nodiscard]] std::span<MotionCell> host_field() const {
    return {host_field_.data<MotionCell>(), host_field_.size() / sizeof(MotionCell)};
  }

  // Starts a frame, or a version 1 hidden layer.
  void start(const CodedFrame& coded, const References& references);
  // Or, once that is done, its soft alpha, as a frame whose only further layer is layer 1.
  void start_alpha(const References& references, DecodedPicture& result);
  // The base layer of L0 or L1, weighted.
  [[nodiscard]] const PictureView& reference(int side) const { return references_.at(side)[0].view; }
  // A P or B frame needs these two. The second makes field()'s vectors count from zero, and keeps them.
  const DerivedFields& derive_motion(const CodedFrame& coded, const References& references,
                                     const Derivation& derivation);
  void resolve_motion() { own_->field = deriver_.resolve(field()); }
  // Starts one of its layers, and makes room for that picture. Those above 0 have a `detail`. The later steps
  // read `blocks` again.
  const Prediction& predict(const CodedFrame& coded, int layer, const CodedDetail& detail,
                            const BlockMap& blocks);
  [[nodiscard]] const PictureView& picture() const { return picture_; }
  // These three are not needed if all blocks are skipped. A caller may fill further ports after the first.
  void make_features();
  [[nodiscard]] const TensorView& port(Port id);
  void run_network(const SymbolSource& symbols);
  void predict_skip_blocks();
  // Lets go of the references, once the queue has been waited for.
  void finish() { references_ = {}; }

  // Of the layer in hand.
  [[nodiscard]] const Executor& executor() const { return *executor_; }
  [[nodiscard]] const FrameConditions& conditions() const { return frame_; }

  [[nodiscard]] GraphSet& graphs();
  [[nodiscard]] LayerConverter& converter() { return converter_; }

 private:
  ActiveBlocks& active_blocks();
  const float* upload_steps();
  const std::uint8_t* upload_skips();
  void weigh(Layers& layers, ReferenceWeight weight);
  void predict_dc(const std::uint16_t* values);
  void predict_by_block_copy(const PictureView& base);

  const Engine& engine_;
  int width_;
  int height_;
  Direction direction_;
  Queue& queue_;
  StageClock& clock_;
  // Both are made on demand.
  std::optional<GraphSet> graphs_;
  std::optional<ActiveBlocks> active_blocks_;
  Buffer field_;
  Buffer host_field_;
  Buffer dc_;
  Buffer skips_;
  Picture from_l0_;
  Picture from_l1_;
  Buffer host_steps_;
  Buffer steps_;
  Buffer host_conditions_;
  Buffer conditions_;
  LayerConverter converter_;
  MotionDeriver deriver_;

  // Of the frame in hand.
  DecodedPicture* own_ = nullptr;
  std::array<Layers, 2> references_;
  int reference_qp_codes_ = 0;
  Executor* executor_ = nullptr;
  FrameConditions frame_;
  const BlockMap* blocks_ = nullptr;
  PictureView picture_;
  Prediction prediction_;
};

}  // namespace nvc
