// Judging models by what the real encoder makes of a few clips with them.
#pragma once

#include "apps/nvc/measuring/memory_clip.h"
#include "io/video_reader.h"
#include "nn/compress/input_samples.h"

namespace nvc::cli {

// Calls body(0) to body(count - 1) on enough threads to keep the device busy. Throws the first failure.
void for_each_job(const Device& device, std::size_t count, const std::function<void(std::size_t)>& body);

// Codes the middle of each clip's first frames, each clip at its own quality. The model must outlive it.
class ModelTrial {
 public:
  ModelTrial(std::shared_ptr<Device> device, const std::shared_ptr<const Model>& original,
             const std::vector<std::string>& clips, const ReaderOptions& options);

  // Of the original.
  [[nodiscard]] const ops::InputSamples& inputs() const { return inputs_; }
  // How many more bits than the original it needs for the same PSNR, as a logarithm. Any thread may call
  // this.
  [[nodiscard]] double loss_of(Model model) const;

 private:
  [[nodiscard]] double cost_of(const Engine& engine, std::size_t clip, StageSeconds* profile = nullptr) const;

  std::shared_ptr<Device> device_;
  std::vector<MemoryClip> clips_;
  std::vector<double> original_costs_;
  ops::InputSamples inputs_;
};

}  // namespace nvc::cli
