// Codes a frame's layers with the networks.
#pragma once

#include "codec/decoder/reconstructor.h"
#include "codec/encoder/frame_job.h"
#include "codec/encoder/latent_refiner.h"
#include "entropy/symbol_encoder.h"

namespace nvc {

class NetworkEncoder {
 public:
  NetworkEncoder(const Engine& engine, const FrameLayout& layout, bool halved, Queue& queue,
                 StageClock& clock);

  // Starts the job's picture and gives it its layers. `unneeded` flags the blocks that an exact layer will
  // cover, or is empty. `on_layers` is called as soon as they exist, which is before their bytes do.
  // If there are symbols, `meanwhile` may be called while the device codes them, once the work that
  // `on_layers` queued is done.
  void code(FrameJob& job, std::span<const std::uint8_t> unneeded, const std::function<void()>& on_layers,
            const std::function<void()>& meanwhile = {});
  // After all that: gives the alpha of the job's frame its soft parts. `field` is the frame's motion.
  void code_soft_alpha(FrameJob& job, std::span<const std::uint8_t> unneeded,
                       std::span<const MotionCell> field);
  // Only the motion, between source pictures. The cells that `is_needed` refuses stay still.
  void code_motion_alone(FrameJob& job, float step, const std::function<bool(int x, int y)>& is_needed);

  [[nodiscard]] LayerConverter& converter() { return reconstructor_.converter(); }

 private:
  void search_motion(const FrameJob& job, const PictureView& l0, const PictureView& l1, float step,
                     const std::function<bool(int x, int y)>& is_needed);
  void find_motion(const FrameJob& job, const PictureView& l0, const PictureView& l1, float step);
  void code_motion(FrameJob& job);
  [[nodiscard]] PictureView without_unneeded(const FrameJob& job, const Prediction& prediction,
                                             const Picture& source);
  void reconstruct_base(FrameJob& job);
  [[nodiscard]] CodedDetail code_detail(const FrameJob& job, int layer, const Picture& original, int qp_code,
                                        float share);
  void fill_ports(const Prediction& prediction, const PictureView& source);
  [[nodiscard]] bool refine(const FrameJob& job, const Prediction& prediction, const PictureView& source);
  void run_network(bool is_refined = false);
  [[nodiscard]] SymbolEncoder& symbols();
  [[nodiscard]] std::span<const float> download_cell_figures();

  const Engine& engine_;
  FrameLayout layout_;  // as coded
  Queue& queue_;
  StageClock& clock_;
  Reconstructor reconstructor_;
  // These three are made on demand.
  std::optional<SymbolEncoder> symbols_;
  std::optional<LatentRefiner> refiner_;
  std::optional<MotionSearch> search_;
  Buffer own_hints_;  // made on demand
  Derivation derivation_;
  // For each cell: its coded energy before the network runs, or its coding gain afterwards.
  Buffer cell_figures_;
  Buffer host_cell_figures_;

  // Of the layer in hand.
  BlockMap blocks_;
  std::span<const std::uint8_t> unneeded_;
  Buffer unneeded_flags_;
  Picture masked_source_;  // made on demand
  Picture alpha_source_;
  DecodedPicture soft_alpha_;
};

}  // namespace nvc
