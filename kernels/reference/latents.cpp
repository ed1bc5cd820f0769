// The definition of masking, quantising and restoring latents.
#include <algorithm>

#include "kernels/reference/install.h"
#include "kernels/runtime/float_environment.h"
#include "kernels/runtime/parallel.h"

namespace nvc::reference {
namespace {

// Calls body(position, channel, index of the symbol) in order.
template <class Body>
void for_each_symbol(const LatentPass& pass, const Body& body) {
  const DefaultFloatEnvironment environment;
  for (int position = 0; position < pass.parameters.positions(); ++position) {
    for (int c = 0; c < pass.channels(); ++c) body(position, c, row_offset(position, pass.channels()) + c);
  }
}

void build_indexes(Queue& /*queue*/, const LatentPass& pass) {
  for_each_symbol(pass, [&](int position, int c, std::ptrdiff_t at) {
    pass.indexes[at] = pass.skipped_or(pass.scale_index(pass.raw_scales(position)[c]));
    pass.symbols[at] = 0;
  });
}

void quantise(Queue& /*queue*/, const QuantiseArgs& args) {
  const LatentPass& pass = args.pass;
  for_each_symbol(pass, [&](int position, int c, std::ptrdiff_t at) {
    const float value = args.values(position % args.latent.width, position / args.latent.width)[c];
    pass.indexes[at] = pass.scale_index(pass.raw_scales(position)[c]);
    pass.symbols[at] = quantise_latent(value, pass.means(position)[c]);
    if (pass.indexes[at] < pass.skip_below) args.tally->hidden_energy += hidden_energy_of(pass.symbols[at]);
    if (pass.symbols[at] != 0) ++args.tally->nonzero;
  });
  if (!may_skip(*args.tally, pass.size())) return;
  for (std::ptrdiff_t at = 0; at < pass.size(); ++at) {
    pass.indexes[at] = pass.skipped_or(pass.indexes[at]);
    if (pass.indexes[at] == kSkipped) pass.symbols[at] = 0;
  }
}

void restore(Queue& /*queue*/, const RestoreArgs& args) {
  for_each_symbol(args.pass, [&](int position, int c, std::ptrdiff_t at) {
    const auto symbol = static_cast<float>(args.pass.symbols[at]);
    args.values.store(at, symbol + args.pass.means(position)[c]);
    args.magnitudes.store(at, Math<float>::abs(symbol));
  });
}

void merge(Queue& queue, const MergeArgs& args) {
  const int channels = args.output.channels / args.pass_count;
  for_each_position(queue, args.output, [&](int x, int y) {
    for (int pass = 0; pass < args.pass_count; ++pass) {
      const int group = args.masks[pass].groups[phase_of(x, y)];
      std::copy_n(args.passes[pass] + row_offset(y * args.output.width + x, channels), channels,
                  args.output.floats() + args.output.index(x, y) + row_offset(group, channels));
    }
  });
}

}  // namespace

void install_latents(KernelTable& table) {
  table.latent = {.build_indexes = build_indexes, .quantise = quantise, .restore = restore, .merge = merge};
}

}  // namespace nvc::reference
