// Each thread takes one cell, by the reference's own code.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/gradient/blocks.h"
#include "kernels/gradient/latents.h"
#include "kernels/gradient/pictures.h"
#include "kernels/picture/layers.h"
#include "kernels/picture/resampling.h"
#include "kernels/picture/weights.h"
#include "kernels/search/global_flow.h"
#include "kernels/search/lookahead.h"
#include "kernels/search/padding.h"
#include "kernels/search/skip_costs.h"
#include "kernels/search/tpl.h"

namespace nvc::cuda {
namespace {

constexpr int kThreads = 64;

template <class Args>
__global__ void __launch_bounds__(kThreads) cells_kernel(const __grid_constant__ Args args) {
  const auto x = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  if (x < args.grid().width) args.compute(x, blockIdx.y);
}

template <class Args>
void compute_cells(Queue& queue, const Args& args) {
  launch(queue, cells_kernel<Args>,
         {dim3(ceil_div(args.grid().width, kThreads), args.grid().height), kThreads}, args);
}

}  // namespace

void install_cells(KernelTable& table) {
  table.skip = {.predict = compute_cells, .move_blocks = compute_cells};
  table.layers = {
      .split = compute_cells, .join = compute_cells, .weigh = compute_cells, .resample = compute_cells};
  table.analysis = {.measure = compute_cells,
                    .scatter = compute_cells,
                    .gather = compute_cells,
                    .uncoded_residual = compute_cells,
                    .correct = compute_cells,
                    .coded_energy = compute_cells,
                    .coding_gain = compute_cells,
                    .global_flow = compute_cells,
                    .blend_padding = compute_cells,
                    .extend_field = compute_cells};
  table.derivation = {.project = compute_cells,
                      .match = compute_cells,
                      .smooth = compute_cells,
                      .global_field = compute_cells,
                      .resolve = compute_cells};
  table.gradient = {.depthwise = compute_cells,
                    .activation_slope = compute_cells,
                    .soft_round = compute_cells,
                    .descend = compute_cells,
                    .picture_error = compute_cells};
}

}  // namespace nvc::cuda
