// A linear layer with one input of its output's shape, such as a hard DepthConv's first. On a block's tile it
// takes a third fewer instructions than the general kernel.
#include "kernels/cuda/hopper/wgmma_cores.cuh"
#include "kernels/cuda/install.cuh"

namespace nvc::cuda {
namespace {

constexpr int kChannels = 128;

bool is_square(const LinearArgs& args) {
  const LinearInput& input = args.inputs[0];
  return args.input_count == 1 && args.phases == 1 && args.condition == nullptr &&
         args.addend.data == nullptr && input.sampling == Sampling::kSame && !input.absolute &&
         input.tensor.element == Element::kBf16 && args.output.element == Element::kBf16 &&
         input.tensor.channels == kChannels && args.output.channels == kChannels &&
         input.tensor.width == args.output.width && input.tensor.height == args.output.height;
}

__global__ void NVC_BLOCK_BOUNDS square_kernel(const LinearInput input, const float* bias,
                                               const TensorView output) {
  extern __shared__ __align__(1024) std::uint8_t block_memory[];
  auto& tile = *reinterpret_cast<BlockTile<kChannels>*>(block_memory);
  const OwnPatch<kChannels> own(output);

  HalfStrip<kChannels, Dense> weights[2];
  weights[0].load(input.matrix, own.strip, 0);
  weights[1].load(input.matrix, own.strip, 1);
  const Quad weight_scales = load_quad(input.matrix.scales + own.channel);
  const Quad start = load_quad(bias + own.channel);
  await_earlier_kernels();
  Patch<kChannels> values;
  own.load(input.tensor, values);
  quantise_tile<Wgmma>(values, tile, tile.hidden, tile.own().hidden_scales);
#pragma unroll
  for (Quad& quad : values) quad = start;
  add_tile_product<Wgmma>(values, weights, weight_scales, tile.hidden, tile.own().hidden_scales,
                          [](int /*half*/) {});
  own.store(output, values);
}

void linear(Queue& queue, const LinearArgs& args) {
  if (!is_square(args)) return run_linear(queue, args);
  constexpr int kBytes = sizeof(BlockTile<kChannels>);
  launch_early<square_kernel>(queue, {tiles_of<kChannels>(args.output), kChannels, kBytes}, args.inputs[0],
                              args.bias, args.output);
}

}  // namespace

void install_hopper_linear(KernelTable& table) { table.network.linear = linear; }

}  // namespace nvc::cuda
