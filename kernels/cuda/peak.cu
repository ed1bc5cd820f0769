// Measures what the tensor cores can do at best.
#include <chrono>

#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/mma.cuh"

namespace nvc::cuda {
namespace {

constexpr int kChains = 16;
constexpr int kThreads = 256;

__device__ int sink;

__global__ void __launch_bounds__(kThreads) spin_mma_kernel(int rounds) {
  // Busy bits: zeros draw less power and would run at a higher clock.
  const unsigned noise = (threadIdx.x + 1) * 2654435761U;
  const uint4 a = {noise, noise * 3, noise * 5, noise * 7};
  int sums[kChains][4] = {};
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int chain = 0; chain < kChains; ++chain) mma_int8(sums[chain], a, {noise + chain, noise * 11});
  }
  int total = 0;
#pragma unroll
  for (const auto& sum : sums) total ^= sum[0] ^ sum[1] ^ sum[2] ^ sum[3];
  if (total == rounds) sink = total;
}

double spin_mma(Queue& queue, int blocks) {
  constexpr int kRounds = 20'000;
  launch(queue, spin_mma_kernel, {dim3(blocks), kThreads}, kRounds);
  return 16.0 * 8 * 32 * kChains * kRounds * (kThreads / kWarp) * blocks;
}

}  // namespace

double measure_int8_peak(Queue& queue, int multiprocessors, CudaLevel level) {
  constexpr int kTries = 4;
  double best = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const auto began = std::chrono::steady_clock::now();
    const double multiply_adds =
        (level == CudaLevel::kSm90 ? spin_wgmma : spin_mma)(queue, 2 * multiprocessors);
    queue.wait();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;
    best = maximum(best, multiply_adds / elapsed.count());
  }
  return best;
}

}  // namespace nvc::cuda
