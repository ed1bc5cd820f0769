// Each thread takes one cell, by the reference's own code.
#include "kernels/cell_kernels.h"
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"

namespace nvc::cuda {
namespace {

constexpr int kThreads = 64;

template <class Args>
__global__ void __launch_bounds__(kThreads) cells_kernel(const __grid_constant__ Args args) {
  const auto x = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  if (x < args.grid().width) args.compute(x, blockIdx.y);
}

struct EachCell {
  template <class Args>
  static void compute(Queue& queue, const Args& args) {
    launch(queue, cells_kernel<Args>,
           {dim3(ceil_div(args.grid().width, kThreads), args.grid().height), kThreads}, args);
  }
};

}  // namespace

void install_cells(KernelTable& table) { install_cell_kernels<EachCell>(table); }

}  // namespace nvc::cuda
