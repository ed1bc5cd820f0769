#include "apps/kernel_bench/bench.h"
#include "kernels/cuda/launch.cuh"

namespace nvc::bench {

using cuda::check;

Stopwatch gpu_stopwatch(Queue& queue, const Work& work, int calls) {
  const cudaStream_t stream = cuda::stream_of(queue);
  cudaGraph_t graph;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "recording a graph");
  for (int call = 0; call < calls; ++call) work(call);
  check(cudaStreamEndCapture(stream, &graph), "recording a graph");
  cudaGraphExec_t ready;
  check(cudaGraphInstantiate(&ready, graph, 0), "preparing a graph");
  cudaGraphDestroy(graph);
  const std::shared_ptr<CUgraphExec_st> replay(ready, cudaGraphExecDestroy);
  const auto make_event = [] {
    cudaEvent_t event;
    check(cudaEventCreate(&event), "creating an event");
    return std::shared_ptr<CUevent_st>(event, cudaEventDestroy);
  };
  return [=, &queue, start = make_event(), stop = make_event()] {
    // The first replay warms up, and hides the launch of the second.
    for (const auto& event : {start, stop}) {
      check(cudaGraphLaunch(replay.get(), stream), "replaying a graph");
      check(cudaEventRecord(event.get(), stream), "recording an event");
    }
    queue.wait();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "reading the time");
    return milliseconds * 1e-3 / calls;
  };
}

}  // namespace nvc::bench
