// Blocks for sm_90a. The narrow ones cannot fill a warpgroup.
#include "kernels/cuda/hopper/wgmma_cores.cuh"
#include "kernels/cuda/install.cuh"

namespace nvc::cuda {
namespace {

void block(Queue& queue, const BlockArgs& args) {
  if (args.input.channels == 128) return launch_block_of_any_form<Wgmma, 128>(queue, args);
  if (args.input.channels == 256) return launch_block_of_any_form<Wgmma, 256>(queue, args);
  run_block(queue, args);
}

}  // namespace

void install_hopper_block(KernelTable& table) { table.network.block = block; }

}  // namespace nvc::cuda
