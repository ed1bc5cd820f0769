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

using Kernel =
    std::variant<ConstrainWeights, RoundWeights, Gather, GatherBackward, Finish, FinishBackward,
                 Filter<false>, Filter<true>, FilterBackward<false>, FilterBackward<true>, RoundRows,
                 ActivatePairs, ActivatePairsBackward, Activate, ActivateBackward, TallyHidden, Quantise,
                 QuantiseBackward, MergePass, Describe, Reconstruct, Render>;

template <class Body>
concept TakesTeam = requires(const Body& body) {
  body(0, Team{});
};

void run_on_cpu(Queue& queue, const Kernel& kernel);
// On a cudaStream_t.
void run_on_gpu(void* stream, const Kernel& kernel);
// A GPU queue's cudaStream_t.
void* stream_handle(Queue& queue);

}  // namespace nvc::train
