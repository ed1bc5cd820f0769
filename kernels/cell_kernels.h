// The kernels whose arguments compute one cell at a time, so that a back end only has to visit the cells.
#pragma once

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
#include "kernels/table.h"

namespace nvc {

// `Cells::compute(queue, args)` visits args.grid().
template <class Cells>
void install_cell_kernels(KernelTable& table) {
  table.skip = {.predict = Cells::compute, .move_blocks = Cells::compute};
  table.layers = {
      .split = Cells::compute, .join = Cells::compute, .weigh = Cells::compute, .resample = Cells::compute};
  table.analysis = {.measure = Cells::compute,
                    .scatter = Cells::compute,
                    .gather = Cells::compute,
                    .uncoded_residual = Cells::compute,
                    .correct = Cells::compute,
                    .coded_energy = Cells::compute,
                    .coding_gain = Cells::compute,
                    .global_flow = Cells::compute,
                    .blend_padding = Cells::compute,
                    .extend_field = Cells::compute};
  table.derivation = {.project = Cells::compute,
                      .match = Cells::compute,
                      .smooth = Cells::compute,
                      .global_field = Cells::compute,
                      .resolve = Cells::compute};
  table.gradient = {.depthwise = Cells::compute,
                    .activation_slope = Cells::compute,
                    .soft_round = Cells::compute,
                    .descend = Cells::compute,
                    .picture_error = Cells::compute};
}

}  // namespace nvc
