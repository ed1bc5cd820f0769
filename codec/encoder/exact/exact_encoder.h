// Codes a frame that may get exact layers, and shares it between those and the networks.
#pragma once

#include "codec/decoder/exact_pictures.h"
#include "codec/encoder/exact/palette_quantiser.h"
#include "codec/encoder/network_encoder.h"

namespace nvc {

// What the encoder keeps with a reference picture.
struct ExactMemory {
  Frame original;
  std::array<PaletteQuantiser, kPlaneGroups> quantisers;
  std::optional<bool> prefers_palette;  // over the networks, when both were last tried
};

class ExactEncoder {
 public:
  using Job = FrameJob;

  ExactEncoder(const Engine& engine, const FrameLayout& layout, Queue& queue, StageClock& clock,
               NetworkEncoder& networks);

  // Leaves the reconstructed frame in host memory, with the job's own picture.
  void code(Job& job);

 private:
  [[nodiscard]] ExactSources sources_of(const Job& job, const ExactFrames& frames, PlaneGroup group) const;
  void code_lossless(Job& job, const ExactFrames& frames);
  void code_losslessly(Job& job, const ExactFrames& frames, const ExactMap& map);
  void code_screen(Job& job, const ExactFrames& frames, ExactMemory& memory);
  void code_mixed(Job& job, const ExactFrames& frames, const ExactMap& map, ExactMemory& memory);
  void code_alpha(Job& job, const ExactFrames& frames, ExactMemory& memory);
  // Without a quantiser, it codes the original. `spent` is ExactTarget's.
  void code_exact(Job& job, const ExactFrames& frames, PlaneGroup group, const ExactMap& map,
                  PaletteQuantiser* quantiser, std::span<int> spent = {});
  void try_linear(Job& job, const ExactFrames& frames, const CodedFrame& blank);
  void hint_motion(const Job& job, const ExactMap& map);
  bool try_palette(Job& job, const ExactFrames& frames, ExactMap& map, PaletteQuantiser& quantiser);
  [[nodiscard]] std::vector<MotionCell> field_of(const Job& job) const;
  [[nodiscard]] double cost_of(const Job& job, const ExactFrames& frames) const;
  [[nodiscard]] float palette_step(const Job& job) const;
  [[nodiscard]] float lasting_step(const Job& job) const;

  const Engine& engine_;
  FrameLayout layout_;
  Queue& queue_;
  StageClock& clock_;
  NetworkEncoder& networks_;
};

}  // namespace nvc
