// Running the trainer's kernels. Nothing in this folder includes libtorch.
#pragma once

#include <variant>

#include "apps/train/kernels/depth_conv.h"
#include "apps/train/kernels/latent.h"
#include "apps/train/kernels/linear.h"
#include "apps/train/kernels/picture.h"
#include "apps/train/kernels/render.h"
#include "apps/train/kernels/weights.h"

namespace nvc::train {

using Kernel = std::variant<ConstrainWeights, RoundWeights, Gather, GatherBackward, Finish, FinishBackward,
                            SumRows, Filter, FilterBackward<false>, FilterBackward<true>, RoundRows,
                            ActivatePairs, ActivatePairsBackward, Activate, ActivateBackward, TallyHidden,
                            Quantise, QuantiseBackward, MergePass, Describe, Reconstruct, Render>;

using HopperKernel = std::variant<DepthConvTail, DepthConvTailBackward>;

template <class Body>
concept TakesTeam = requires(const Body& body) {
  body(0, Team{});
};

void run_on_cpu(Queue& queue, const Kernel& kernel);
// On a cudaStream_t.
void run_on_gpu(void* stream, const Kernel& kernel);
// Does nothing, and says so, unless the block's matrices fit in shared memory.
[[nodiscard]] bool run_on_hopper(void* stream, const HopperKernel& kernel);
// A GPU queue's cudaStream_t.
void* stream_handle(Queue& queue);

}  // namespace nvc::train
