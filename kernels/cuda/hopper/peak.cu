// Keeps the tensor cores busy with wgmma.
#include "kernels/cuda/hopper/wgmma_cores.cuh"
#include "kernels/cuda/install.cuh"

namespace nvc::cuda {
namespace {

constexpr int kChannels = 256;

__device__ int sink;

__global__ void __launch_bounds__(kChannels) spin_wgmma_kernel(int rounds) {
  __shared__ QuantisedTile<kChannels> tile;
  // Busy bits: zeros draw less power and would run at a higher clock.
  unsigned noise = threadIdx.x;
  const auto next = [&] { return noise = noise * 2654435761U + 1; };
  for (int i = threadIdx.x; i < sizeof tile.bytes; i += kChannels) tile.bytes[i] = next() >> 24;
  HalfStrip<kChannels, Dense> strip[2];
#pragma unroll
  for (int i = 0; i < 2 * strip->kSteps; ++i) strip[i % 2].weights[i / 2] = {next(), next(), next(), next()};
  Wgmma::publish_stores();
  __syncthreads();
  int total = 0;
  for (int round = 0; round < rounds; ++round) {
    HalfSums<kPatchSlots<kChannels>> sums[2];
    Wgmma::start(sums, strip, tile);
    Wgmma::await(sums[0], 0);
    Wgmma::await(sums[1], 1);
    total += sums[0].values[0] ^ sums[1].values[0];
  }
  if (total == rounds) sink = total;
}

}  // namespace

double spin_wgmma(Queue& queue, int blocks) {
  constexpr int kRounds = 4000;
  launch(queue, spin_wgmma_kernel, {dim3(blocks), kChannels}, kRounds);
  return 1.0 * kChannels * kChannels * kTilePositions<kChannels> * kRounds * blocks;
}

}  // namespace nvc::cuda
