// The path from motion and symbols to a picture, which the encoder and the decoder share.
#pragma once

#include <optional>

#include "codec/common/engine.h"
#include "codec/decoder/active_blocks.h"
#include "codec/decoder/frame_job.h"

namespace nvc {

// Call the steps in the order they are declared. Wait for the queue before the next frame or layer.
class Reconstructor {
 public:
  Reconstructor(const Engine& engine, const FrameLayout& layout, Direction direction, Queue& queue,
                StageClock& clock);

  // Of the padded picture.
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] std::vector<std::uint32_t> pass_sizes() const;

  // Fill this in first if the frame has references. It is device memory.
  [[nodiscard]] MotionCell* field() const { return field_.data<MotionCell>(); }
  // The same in host memory. A frame that repeats its base layer needs only this.
  [[nodiscard]] std::span<MotionCell> host_field() const {
    return {host_field_.data<MotionCell>(), host_field_.size() / sizeof(MotionCell)};
  }

  // Also makes room for the job's own picture.
  const Prediction& predict(FrameJob& job);
  // Not needed if all blocks are copied.
  void run_network(FrameJob& job, const SymbolSource& symbols);
  void copy_blocks(FrameJob& job);
  void download(FrameJob& job);
  void finish(FrameJob& job);

 private:
  void make_features(const FrameJob& job);
  [[nodiscard]] const TensorView& port(const FrameJob& job, Port id) const;
  const float* upload_steps(const FrameJob& job);
  const std::uint8_t* upload_copies(const FrameJob& job);
  void fill_with_ground(const KeyframeColour& colour);
  void repeat_base(const PictureView& base);

  const Engine& engine_;
  FrameLayout layout_;
  int width_;
  int height_;
  Direction direction_;
  Queue& queue_;
  StageClock& clock_;
  Executor executor_;
  std::optional<Mosaic> mosaic_;  // made on demand
  Buffer field_;
  Buffer host_field_;
  Buffer ground_;
  Buffer copies_;
  Picture from_past_;
  Picture from_future_;
  Prediction prediction_;
  Buffer host_steps_;
  Buffer steps_;
  Buffer host_conditions_;
  Buffer conditions_;
  Buffer staging_memory_;
  FrameView staging_;
};

}  // namespace nvc
