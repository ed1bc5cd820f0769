// What an encoder needs, besides linear layers, to refine latents by gradient steps. Like the network's own
// kernels these use only exactly rounded operations, so every back end takes the same steps.
#pragma once

namespace nvc {

class Queue;

// In blocks.h, latents.h and pictures.h, so that only their users compile their arithmetic.
struct BlockFilterArgs;
struct ActivationSlopeArgs;
struct SoftRoundArgs;
struct DescendArgs;
struct PictureErrorArgs;

struct GradientKernels {
  void (*depthwise)(Queue&, const BlockFilterArgs&);
  void (*activation_slope)(Queue&, const ActivationSlopeArgs&);
  void (*soft_round)(Queue&, const SoftRoundArgs&);
  void (*descend)(Queue&, const DescendArgs&);
  void (*picture_error)(Queue&, const PictureErrorArgs&);
};

}  // namespace nvc
