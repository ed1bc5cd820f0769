// The path from motion and symbols to a picture, which the encoder and the decoder share.
#pragma once

#include "codec/engine.h"
#include "codec/frame_job.h"
#include "kernels/picture_kernels.h"
#include "nn/executor.h"

namespace nvc {

// Call the steps in the order they are declared. Only finish() waits for the queue.
class Reconstructor {
 public:
  Reconstructor(const Engine& engine, const FrameLayout& layout, Direction direction, Queue& queue,
                StageClock& clock);

  // Of the padded picture.
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] std::vector<std::uint32_t> pass_sizes() const;
  [[nodiscard]] const TensorView& port(Port id) const { return executor_.tensor(id); }

  // Fill this in first, unless the frame is intra. It is device memory.
  [[nodiscard]] MotionCell* field() const { return field_.data<MotionCell>(); }
  [[nodiscard]] std::size_t field_bytes() const { return field_.size(); }

  const Prediction& predict(const FrameJob& job);
  void reconstruct(FrameJob& job, const SymbolSource& symbols);
  void download(FrameJob& job);
  void finish(FrameJob& job);

 private:
  const float* upload_steps(const CodedFrame& frame);

  const Engine& engine_;
  FrameLayout layout_;
  int width_;
  int height_;
  Queue& queue_;
  StageClock& clock_;
  Executor executor_;
  Buffer field_;
  Buffer grey_pixel_;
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
