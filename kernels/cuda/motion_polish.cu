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
__global__ void __launch_bounds__(Team::kLanes) polish_kernel(const __grid_constant__ PolishArgs args) {
  polish_node<PatchError, Team, kSize>(args, static_cast<int>(blockIdx.x), static_cast<int>(blockIdx.y));
}

void polish(Queue& queue, const PolishArgs& args) {
  with_node_size(args.size, [&](auto size) {
    constexpr int kSize = decltype(size)::value;
    // A patch for each thread.
    using Team = BlockTeam<round_up(4 * (kSize + 1) * (kSize + 1), kWarp)>;
    launch(queue, polish_kernel<Team, kSize>, {dim3(args.nodes().width, args.nodes().height), Team::kLanes},
           args);
  });
}

__global__ void survey_kernel(const __grid_constant__ PolishArgs args) {
  const auto x = static_cast<int>(blockIdx.x * kWarp + threadIdx.x);
  if (x < args.roots().width) survey_root(args, x, static_cast<int>(blockIdx.y));
}

void survey(Queue& queue, const PolishArgs& args) {
  launch(queue, survey_kernel, {dim3(ceil_div(args.roots().width, kWarp), args.roots().height), kWarp}, args);
}

}  // namespace

void install_motion_polish(KernelTable& table) {
  table.motion.polish = polish;
  table.motion.survey = survey;
}

}  // namespace nvc::cuda
