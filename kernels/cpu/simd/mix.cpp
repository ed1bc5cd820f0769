// Channel-wise steps and pooling, a vector of channels at a time.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/gradient/blocks.h"
#include "kernels/runtime/parallel.h"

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

void pool(Queue& queue, const PoolArgs& args) {
  const TensorView& input = args.input;
  for_each_position(queue, args.output, [&](int x, int y) {
    const int columns = minimum(args.size, input.width - x * args.size);
    const int rows = minimum(args.size, input.height - y * args.size);
    for (int c = 0; c < input.channels; c += kFloatLanes) {
      Floats sum{};
      for (int row = 0; row < rows; ++row) {
        const std::ptrdiff_t first = input.index(x * args.size, y * args.size + row) + c;
        for (int i = 0; i < columns; ++i) sum += load_channels(input, first + row_offset(i, input.channels));
      }
      store_channels(args.output, args.output.index(x, y) + c, sum / static_cast<float>(columns * rows));
    }
  });
}

struct VectorLanes {
  static NVC_INLINE Floats load(const float* from) { return load_floats(from); }
  static NVC_INLINE Floats load(const Bf16* from) { return load_bf16(from); }
  static NVC_INLINE void store(Bf16* to, Floats values) { store_bf16(to, limit_activation(values)); }
};

template <class Args>
void compute_channels(Queue& queue, const Args& args) {
  parallel_for(queue, args.output.height, [&](int y) {
    const Args own = args;  // which stores through its pointers cannot change
    for (int x = 0; x < own.output.width; ++x) {
      for (int c = 0; c < own.output.channels; c += kFloatLanes) own.template compute<VectorLanes>(x, y, c);
    }
  });
}

}  // namespace

void install_mix(KernelTable& table) {
  table.mix = mix;
  table.network.pool = pool;
  table.gradient.depthwise = compute_channels;
  table.gradient.activation_slope = compute_channels;
}

}  // namespace nvc::NVC_ISA
