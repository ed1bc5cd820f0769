#include "kernels/cuda/block_sum.cuh"
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/search/rd_refinement.h"

namespace nvc::cuda {
namespace {

// A thread block takes one node.
template <int kThreads>
struct BlockTeam {
  static constexpr int kLanes = kThreads;
  static __device__ int lane() { return static_cast<int>(threadIdx.x); }
  static __device__ int sum(int value) { return sum_in_block<kThreads>(value); }
};

template <class Team, int kSize>
__global__ void __launch_bounds__(Team::kLanes) rd_refine_kernel(const __grid_constant__ RdRefineArgs args) {
  rd_refine_node<PatchError, Team, kSize>(args, static_cast<int>(blockIdx.x), static_cast<int>(blockIdx.y));
}

void rd_refine(Queue& queue, const RdRefineArgs& args) {
  with_node_size(args.size, [&](auto size) {
    constexpr int kSize = decltype(size)::value;
    // A patch for each thread.
    using Team = BlockTeam<round_up(4 * (kSize + 1) * (kSize + 1), kWarp)>;
    launch(queue, rd_refine_kernel<Team, kSize>,
           {dim3(args.nodes().width, args.nodes().height), Team::kLanes}, args);
  });
}

__global__ void update_tree_kernel(const __grid_constant__ RdRefineArgs args) {
  const auto x = static_cast<int>(blockIdx.x * kWarp + threadIdx.x);
  if (x < args.roots().width) update_root(args, x, static_cast<int>(blockIdx.y));
}

void update_tree(Queue& queue, const RdRefineArgs& args) {
  launch(queue, update_tree_kernel, {dim3(ceil_div(args.roots().width, kWarp), args.roots().height), kWarp},
         args);
}

}  // namespace

void install_rd_refinement(KernelTable& table) {
  table.search.rd_refine = rd_refine;
  table.search.update_tree = update_tree;
}

}  // namespace nvc::cuda
