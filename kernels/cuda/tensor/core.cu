// What `nvc model compress` runs: the plain kernels, a thread to each item, and the Viterbi search, a block
// to each sequence with its threads across the tails.
#include "kernels/cuda/tensor/install.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kThreads = 1024;

__device__ void run_pass(const TrellisSearchArgs& args, int sequence, int tied_tail) {
  const int worker = blockIdx.x;
  for (int tail = threadIdx.x; tail < args.tails(); tail += kThreads)
    args.costs(worker, 0)[tail] = args.first_cost(tail, tied_tail);
  __syncthreads();
  for (int step = 0; step < args.steps; ++step) {
    const float* target = args.target(sequence, step, tied_tail);
    for (int tail = threadIdx.x; tail < args.tails(); tail += kThreads)
      args.relax(target, args.costs(worker, step), args.costs(worker, step + 1), args.choices(worker, step),
                 tail);
    __syncthreads();
  }
}

__global__ void __launch_bounds__(kThreads) search_kernel(const __grid_constant__ TrellisSearchArgs args) {
  __shared__ unsigned long long best_end;
  __shared__ int tied_tail;
  for (int sequence = blockIdx.x; sequence < args.sequences; sequence += gridDim.x) {
    if (threadIdx.x == 0) best_end = ~0ULL;
    run_pass(args, sequence, TrellisSearchArgs::kFree);
    std::uint64_t best = ~0ULL;
    for (int tail = threadIdx.x; tail < args.tails(); tail += kThreads)
      best = minimum(best, args.end_key(blockIdx.x, tail));
    atomicMin(&best_end, best);
    __syncthreads();
    if (threadIdx.x == 0) tied_tail = args.trace_back(blockIdx.x, sequence, best_end % args.tails());
    __syncthreads();
    run_pass(args, sequence, tied_tail);
    if (threadIdx.x == 0) static_cast<void>(args.trace_back(blockIdx.x, sequence, tied_tail));
  }
}

struct Loop {
  template <class Args>
  static void run(Queue& queue, const Args& args) {
    for_each_index(queue, args.items(), args);
  }
  static void run(Queue& queue, const TrellisSearchArgs& args) {
    launch(queue, search_kernel, {dim3(args.workers), kThreads}, args);
  }
};

}  // namespace

void install_core(KernelTable& table) { table.tensor = plain_kernels<Loop>(); }

}  // namespace nvc::ops::cuda
