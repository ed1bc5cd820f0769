// The lookahead's work on the device: importing, measuring and filtering source frames.
#pragma once

#include <deque>

#include "codec/encoder/motion_search.h"
#include "codec/encoder/source_frame.h"
#include "kernels/runtime/stage_clock.h"

namespace nvc {

class Analyser {
 public:
  Analyser(const Engine& engine, const FrameLayout& layout, MotionPlan plan, StageSeconds* profile);

  // These three only queue their work: wait() before using one's results in another. `step` is the one that
  // the frame is likely to get.
  [[nodiscard]] Picture import(const Frame& frame);
  // Fills in the field and the statistics, against the frame's references.
  void measure(SourceFrame& frame, float step);
  struct Dependent {
    SourceFrame* frame;
    float step;
    float boost;  // of its importance
  };
  // Takes a group's measured frames against coding order, and adds each one's importance to its references'.
  // It also moves them towards what the frame would leave uncoded, which takes out the noise that no later
  // frame could use.
  void propagate(std::span<const Dependent> dependents);
  void wait();

 private:
  // Several lanes measure side by side on a GPU. The first also filters.
  struct Lane {
    Lane(Device& device, int width, int height);
    MotionSearch search;
    Picture from_l0;
    Picture from_l1;
    Buffer field;
    Buffer statistics;
    std::unique_ptr<Queue> queue;
  };

  [[nodiscard]] PredictedSource predict(Lane& lane, const SourceFrame& frame, float threshold);
  void filter_references(const SourceFrame& frame, float step, const Buffer& host_path);
  [[nodiscard]] std::size_t pixels() const { return row_offset(height_, width_); }

  Device& device_;
  ThreadPool& host_threads_;
  FrameLayout layout_;
  int width_;
  int height_;
  MotionPlan plan_;
  Buffer staging_;
  Picture residual_;
  Buffer return_path_;
  std::vector<std::shared_ptr<void>> uploading_;
  // On a small card they would crowd out the memory that is used far more often.
  bool keeps_sources_on_host_;
  std::size_t lane_count_;
  std::size_t next_lane_ = 0;
  std::deque<Lane> lanes_;  // made on demand
  std::unique_ptr<Queue> queue_;
  StageSeconds* profile_;
};

}  // namespace nvc
