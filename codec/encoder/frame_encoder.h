// Encodes one frame at a time, on a queue and with working memory of its own. It shares the frame between the
// networks and the exact layers.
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

class FrameEncoder {
 public:
  using Job = FrameJob;

  // If `profile` is set, each stage's time is added to it.
  FrameEncoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile);
  // After an error, work that uses the members' memory may still be queued.
  ~FrameEncoder() { queue_.reset(); }
  FrameEncoder(const FrameEncoder&) = delete;
  FrameEncoder& operator=(const FrameEncoder&) = delete;

  void code(Job& job, const std::function<void()>& publish);

 private:
  void code_once(Job& job, const std::function<void()>& publish);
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
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  NetworkEncoder networks_;
};

}  // namespace nvc
