#include "apps/train/kernels/kernel.h"
#include "kernels/cuda/launch.cuh"

namespace nvc::train {
namespace {

constexpr int kThreads = 128;

template <class Body>
constexpr int kLanes = TakesTeam<Body> ? kGpuTeamLanes : 1;

// Unless told that few blocks will do, the compiler saves registers by waiting for each of SumRows's loads.
template <class Body>
constexpr int kFewestBlocks = std::is_same_v<Body, SumRows> ? 1 : 0;

template <class Body>
__global__ void __launch_bounds__(kThreads, kFewestBlocks<Body>)
    run_kernel(const __grid_constant__ Body body, int count) {
  const auto index = static_cast<int>(blockIdx.x * (kThreads / kLanes<Body>)+threadIdx.x / kLanes<Body>);
  if (index >= count) return;
  if constexpr (TakesTeam<Body>) {
    const unsigned lane = threadIdx.x % kGpuTeamLanes;
    const unsigned members = ((1U << kGpuTeamLanes) - 1) << (threadIdx.x % cuda::kWarp - lane);
    body(index, Team{static_cast<int>(lane), members});
  } else {
    body(index);
  }
}

template <class Body>
void run(cudaStream_t stream, const Body& body) {
  const int count = body.count();
  if (count == 0) return;
  run_kernel<<<ceil_div(count, kThreads / kLanes<Body>), kThreads, 0, stream>>>(body, count);
  cuda::check(cudaGetLastError(), "launching a kernel");
}

}  // namespace

void run_on_gpu(void* stream, const Kernel& kernel) {
  std::visit([&](const auto& body) { run(static_cast<cudaStream_t>(stream), body); }, kernel);
}

void* stream_handle(Queue& queue) { return cuda::stream_of(queue); }

}  // namespace nvc::train
