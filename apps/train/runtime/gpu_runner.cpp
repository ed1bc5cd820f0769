#include "apps/train/runtime/runner.h"
#include "kernels/runtime/error.h"

#ifdef NVC_TRAIN_CUDA
#include <ATen/Context.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#endif

namespace nvc::train {

#ifdef NVC_TRAIN_CUDA
namespace {

using c10::cuda::CUDAStream;

CUDAStream adopt_stream(Queue& queue) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  at::globalContext().setAllowTF32CuBLAS(true);
  return c10::cuda::getStreamFromExternal(static_cast<cudaStream_t>(stream_handle(queue)), 0);
}

void follow(const CUDAStream& follower, const CUDAStream& leader) {
  at::cuda::CUDAEvent event;
  event.record(leader);
  event.block(follower);
}

class GpuRunner final : public Runner {
 public:
  GpuRunner(const Device& device, Queue& queue)
      : Runner(queue), is_hopper_(device.name() == "sm90"), main_(adopt_stream(queue)), on_main_(main_) {}

  void run(const Kernel& kernel) override { run_on_gpu(c10::cuda::getCurrentCUDAStream().stream(), kernel); }

  [[nodiscard]] bool try_run(const HopperKernel& kernel) override {
    return is_hopper_ && run_on_hopper(c10::cuda::getCurrentCUDAStream().stream(), kernel);
  }

  void run_aside(const std::function<void()>& work) override {
    if (forked_ == sides_.size()) sides_.push_back(c10::cuda::getStreamFromPool());
    follow(sides_[forked_], main_);
    const c10::cuda::CUDAStreamGuard on_side(sides_[forked_++]);
    work();
  }

  void join() override {
    while (forked_ > 0) follow(main_, sides_[--forked_]);
  }

  [[nodiscard]] std::function<void()> record(const std::function<void()>& work) override {
    queue().wait();
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    graph->capture_begin();
    work();
    graph->capture_end();
    return [graph] { graph->replay(); };
  }

 private:
  bool is_hopper_;
  CUDAStream main_;
  c10::cuda::CUDAStreamGuard on_main_;
  std::vector<CUDAStream> sides_;
  std::size_t forked_ = 0;
};

}  // namespace

bool built_with_cuda() { return true; }

std::unique_ptr<Runner> make_gpu_runner(const Device& device, Queue& queue) {
  return std::make_unique<GpuRunner>(device, queue);
}

#else

bool built_with_cuda() { return false; }

std::unique_ptr<Runner> make_gpu_runner(const Device& /*device*/, Queue& /*queue*/) {
  throw Error(ErrorKind::kFailed, "no usable GPU: nvc-train was built with a libtorch that lacks CUDA");
}

#endif

}  // namespace nvc::train
