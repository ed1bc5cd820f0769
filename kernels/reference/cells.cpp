// Kernels that take a cell at a time. They are a small part of the work, so CPU back ends share most.
#include "kernels/gradient/blocks.h"
#include "kernels/gradient/latents.h"
#include "kernels/gradient/pictures.h"
#include "kernels/picture/layers.h"
#include "kernels/picture/resampling.h"
#include "kernels/picture/weights.h"
#include "kernels/reference/install.h"
#include "kernels/runtime/parallel.h"
#include "kernels/search/global_flow.h"
#include "kernels/search/lookahead.h"
#include "kernels/search/padding.h"
#include "kernels/search/skip_costs.h"
#include "kernels/search/tpl.h"

namespace nvc::reference {
namespace {

template <class Args>
void compute_cells(Queue& queue, const Args& args) {
  for_each_position(queue, args.grid(), [&](int x, int y) { args.compute(x, y); });
}

void scatter(Queue& queue, const TplScatterArgs& args) {
  parallel_for(queue, 2, [&](int side) {
    for (int y = 0; y < args.cells.height; ++y) {
      for (int x = 0; x < args.cells.width; ++x) args.compute(x, side * args.cells.height + y);
    }
  });
}

}  // namespace

void install_cells(KernelTable& table) {
  table.skip = {.predict = compute_cells, .move_blocks = compute_cells};
  table.layers = {
      .split = compute_cells, .join = compute_cells, .weigh = compute_cells, .resample = compute_cells};
  table.analysis = {.measure = compute_cells,
                    .scatter = scatter,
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

}  // namespace nvc::reference
