// Channel-wise steps, a vector of channels at a time.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/parallel.h"

namespace nvc::NVC_ISA {
namespace {

void mix(Queue& queue, const MixArgs& args) {
  const auto load = [](const TensorView& tensor, std::ptrdiff_t at) { return load_channels(tensor, at); };
  for_each_position(queue, args.output, [&](int x, int y) {
    for (int c = 0; c < args.input.channels; c += kFloatLanes)
      store_channels(args.output, args.output.index(x, y) + args.first_channel + c,
                     args.value<Floats>(x, y, c, load));
  });
}

}  // namespace

void install_mix(KernelTable& table) { table.mix = mix; }

}  // namespace nvc::NVC_ISA
