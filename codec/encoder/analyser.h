// The lookahead's work on the device: importing, measuring and filtering source frames.
#pragma once

#include <deque>
#include <optional>

#include "codec/encoder/motion_search.h"
#include "codec/encoder/source_frame.h"
#include "kernels/runtime/stage_clock.h"

namespace nvc {

class Analyser {
 public:
  // At most `held_frames` of its frames exist at once.
  Analyser(const Engine& engine, const FrameLayout& layout, const EncoderOptions& options, int held_frames);
  // After an error, work that uses the members' memory may still be queued.
  ~Analyser() { queue_.reset(); }
  Analyser(const Analyser&) = delete;
  Analyser& operator=(const Analyser&) = delete;

  [[nodiscard]] std::size_t source_bytes_on_device() const { return spills_sources_ ? 0 : source_bytes_; }

  // For a frame that waits in the lookahead.
  [[nodiscard]] Picture allocate_picture(const FrameLayout& layout) const;

  // These only queue their work: wait() before using one's results in another.
  [[nodiscard]] SourceFrame import(const Frame& frame);
  // Gives a keyframe its original, since the frames after it may turn out to be still. Call it before the
  // temporal filter. It waits.
  void keep_keyframe(SourceFrame& frame);
  // Fills in the field, and the statistics against the frame's references at its measured QP.
  void measure(SourceFrame& frame);
  // Keeps each frame's weights only if they make its prediction better. It waits, and leaves the frames
  // measured.
  void verify_weights(std::span<SourceFrame* const> frames);
  // Only the statistics, at a small part of the cost. It needs no wait() after import().
  void measure_without_motion(SourceFrame& frame);
  // Takes a mini-GOP's measured frames in coding order, and adds each frame's TPL weights to its references'.
  // `boost` multiplies the P frame's. The temporal filter moves the references towards what the frame would
  // leave uncoded, which takes out the noise that no later frame could use.
  void propagate(std::span<SourceFrame* const> mini_gop, float boost);
  void wait();

 private:
  // Several lanes measure side by side on a GPU. The first also filters.
  struct Lane {
    Lane(Device& device, int width, int height);
    MotionSearch search;
    Picture from_l0;
    Picture from_l1;
    std::array<Picture, 2> weighted;  // made on demand
    std::unique_ptr<Queue> queue;
  };

  [[nodiscard]] Buffer allocate_source(std::size_t bytes, bool on_host) const;
  [[nodiscard]] Frame keep_original(const Frame& frame);
  using ReferenceViews = std::array<PictureView, 2>;
  [[nodiscard]] ReferenceViews weighted_references(Lane& lane, const SourceFrame& frame);
  [[nodiscard]] PredictedSource predict(Lane& lane, const SourceFrame& frame,
                                        const ReferenceViews& references, float threshold);
  [[nodiscard]] Lane& next_lane();
  [[nodiscard]] Buffer download(Queue& queue, const Buffer& from);
  void measure_cells(Queue& queue, SourceFrame& frame, const PredictedSource& predicted);
  void measure_with_its_field(SourceFrame& frame);
  void pass_weights_back(const SourceFrame& frame, float boost);
  void filter_references(const SourceFrame& frame);
  [[nodiscard]] float step_of(const SourceFrame& frame) const;
  [[nodiscard]] CellGrid cells() const { return {width_ / kCellSize, height_ / kCellSize}; }
  [[nodiscard]] std::size_t pixels() const { return row_offset(height_, width_); }

  Device& device_;
  const Model& model_;
  FrameLayout layout_;
  int width_;
  int height_;
  Analysis analysis_;
  MotionPlan plan_;
  bool lossless_;
  std::optional<ScreenProbe> probe_;
  std::unique_ptr<Queue> queue_;
  LayerConverter converter_;
  Picture residual_;
  Buffer receipts_;
  Buffer way_back_;
  Buffer gains_;
  std::vector<std::shared_ptr<void>> uploading_;
  std::size_t source_bytes_;
  // Where memory is short they would crowd out what is used far more often. A GPU's go to the host, and a
  // CPU's to temporary files.
  bool spills_sources_;
  std::size_t lane_count_;
  std::size_t next_lane_ = 0;
  std::deque<Lane> lanes_;  // made on demand
  StageSeconds* profile_;
};

}  // namespace nvc
