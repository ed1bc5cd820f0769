#include "codec/encoder/size_choice.h"

#include <algorithm>
#include <numeric>

#include "codec/encoder/skip_decision.h"
#include "kernels/search/padding.h"
#include "kernels/search/skip_costs.h"
#include "nn/model.h"

namespace nvc {

int base_for_size(int base, bool halved) {
  // Six QPs would keep a coefficient's step. With five, a quality keeps about its PSNR.
  constexpr int kFinerBy = 5 * kCodesPerQp;
  return halved ? maximum(base - kFinerBy, 0) : base;
}

SizeChoice::SizeChoice(const Engine& engine, const FrameLayout& layout, const EncoderOptions& options)
    : engine_(engine),
      layout_(layout),
      queue_(engine.device().make_urgent_queue()),
      profile_(options.profile),
      resampler_(engine.device(), layout, *queue_),
      energies_(engine.device().allocate(
          sizeof(float) * cell_grid({nullptr, padded(layout.width), padded(layout.height)}).size())) {}

bool SizeChoice::is_possible(const FrameLayout& layout, const EncoderOptions& options) {
  return !options.full_size && analysis_for(options) != Analysis::kNone && layout.can_be_halved() &&
         layout.width * layout.height >= options.least_pixels_to_halve;
}

// For each block, in squared steps.
std::vector<float> SizeChoice::lost_energies(const PictureView& whole, const PictureView& half, float step) {
  StageClock clock(*queue_, profile_);
  clock.enter("lookahead");
  resampler_.halve(whole, half);
  const PictureView& doubled = resampler_.doubled(half).view;
  const AnalysisKernels& kernels = engine_.device().kernels().analysis;
  // Nothing is lost in the padding.
  if (is_padded(layout_))
    kernels.blend_padding(*queue_, {doubled, whole, whole, layout_.width, layout_.height});
  kernels.coded_energy(*queue_, {{doubled, doubled, step}, whole, energies_.data<float>()});
  const Buffer cells = engine_.device().download(*queue_, energies_.data(), energies_.size());
  queue_->wait();
  clock.stop();
  return block_sums({cells.data<float>(), cells.size() / sizeof(float)}, whole);
}

bool SizeChoice::try_halving(SourceFrame& frame, const Picture& half, int base, bool is_keyframe) {
  // Tuned on corpus clips at three sizes. The limit on the worst block keeps a caption or a logo sharp.
  const float most_mean = is_keyframe ? 0.03F : 0.3F;
  const float most_in_a_block = is_keyframe ? 16 : 64;
  if (frame.traits.is_drawn) return false;
  // Exact layers keep text that the networks would lose at a coarse step.
  if (frame.traits.seems_drawn) base = minimum(base, base_qp_code(35));
  const std::vector<float> lost =
      lost_energies(frame.picture.view, half.view, engine_.model().step(usual_qp_code(base, {})));
  if (std::accumulate(lost.begin(), lost.end(), 0.0F) > most_mean * static_cast<float>(lost.size()) ||
      std::ranges::max(lost) > most_in_a_block)
    return false;
  frame.halved = true;
  frame.whole = std::exchange(frame.picture, half);
  return true;
}

}  // namespace nvc
