// The channel-wise steps, one value at a time.
#include "kernels/reference/install.h"
#include "kernels/runtime/parallel.h"

namespace nvc::reference {
namespace {

void mix(Queue& queue, const MixArgs& args) {
  for_each_position(queue, args.output, [&](int x, int y) {
    for (int c = 0; c < args.input.channels; ++c) args.compute(x, y, c);
  });
}

}  // namespace

void install_mix(KernelTable& table) { table.mix = mix; }

}  // namespace nvc::reference
