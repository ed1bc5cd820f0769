// Finds the frames that are soft enough to be coded at half size.
#pragma once

#include "codec/decoder/resampler.h"
#include "codec/encoder/analyser.h"

namespace nvc {

// A sample of a halved frame stands for four, so its error is worth a finer step.
[[nodiscard]] int base_for_size(int base, bool halved);

class SizeChoice {
 public:
  SizeChoice(const Engine& engine, const FrameLayout& layout, const EncoderOptions& options);
  // After an error, work that uses the members' memory may still be queued.
  ~SizeChoice() { queue_.reset(); }
  SizeChoice(const SizeChoice&) = delete;
  SizeChoice& operator=(const SizeChoice&) = delete;

  [[nodiscard]] static bool is_possible(const FrameLayout& layout, const EncoderOptions& options);

  // Halves the frame into `half`, which becomes its picture, if that loses next to nothing that would be
  // coded at this base. A keyframe must be softer than the frames after it, since one that fails costs
  // another keyframe. It waits.
  [[nodiscard]] bool try_halving(SourceFrame& frame, const Picture& half, int base, bool is_keyframe);

 private:
  [[nodiscard]] std::vector<float> lost_energies(const PictureView& whole, const PictureView& half,
                                                 float step);

  const Engine& engine_;
  FrameLayout layout_;
  std::unique_ptr<Queue> queue_;
  StageSeconds* profile_;
  Resampler resampler_;
  Buffer energies_;
};

}  // namespace nvc
