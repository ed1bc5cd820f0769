// Channel-wise steps, a block to each position.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"

namespace nvc::cuda {
namespace {

__global__ void mix_kernel(const __grid_constant__ MixArgs args) {
  args.compute(blockIdx.x, blockIdx.y, threadIdx.x);
}

void mix(Queue& queue, const MixArgs& args) {
  launch(queue, mix_kernel, {dim3(args.output.width, args.output.height), dim3(args.input.channels)}, args);
}

}  // namespace

void install_mix(KernelTable& table) { table.mix = mix; }

}  // namespace nvc::cuda
