#include "apps/train/compute.h"

#ifdef NVC_TRAIN_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAStream.h>
#endif

#include "kernels/error.h"

namespace nvc::train {

bool built_with_cuda() {
#ifdef NVC_TRAIN_CUDA
  return true;
#else
  return false;
#endif
}

Compute::Compute(std::shared_ptr<Device> device, std::optional<at::ScalarType> product_type)
    : device_(std::move(device)),
      queue_(device_->make_queue()),
      place_(device_->is_gpu() ? at::Device(at::kCUDA, 0) : at::Device(at::kCPU)),
      product_type_(product_type.value_or(device_->is_gpu() ? at::kBFloat16 : at::kFloat)) {
  if (!device_->is_gpu()) return;
#ifdef NVC_TRAIN_CUDA
  at::globalContext().lazyInitDevice(at::kCUDA);
  at::globalContext().setAllowTF32CuBLAS(true);
  c10::cuda::setCurrentCUDAStream(
      c10::cuda::getStreamFromExternal(static_cast<cudaStream_t>(stream_handle(*queue_)), 0));
#else
  throw Error(ErrorKind::kFailed, "no usable GPU: nvc-train was built with a libtorch that lacks CUDA");
#endif
}

Compute::~Compute() {
#ifdef NVC_TRAIN_CUDA
  if (device_->is_gpu()) c10::cuda::setCurrentCUDAStream(c10::cuda::getDefaultCUDAStream(0));
#endif
}

void Compute::copy_bytes(const Tensor& to, std::span<const std::byte> from) const {
  TORCH_CHECK(to.nbytes() == from.size());
  // libtorch keeps pinned memory until the copy is done.
  const Tensor staged = at::empty(to.sizes(), at::dtype(to.dtype()).pinned_memory(device_->is_gpu()));
  std::copy(from.begin(), from.end(), data_of<std::byte>(staged));
  to.copy_(staged, true);
}

void Compute::run(const Kernel& kernel) const {
#ifdef NVC_TRAIN_CUDA
  if (device_->is_gpu()) return run_on_gpu(*queue_, kernel);
#endif
  run_on_cpu(*queue_, kernel);
}

std::function<void()> Compute::record(const std::function<void()>& work) const {
  if (!device_->is_gpu()) return work;
#ifdef NVC_TRAIN_CUDA
  queue_->wait();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  graph->capture_begin();
  work();
  graph->capture_end();
  return [graph] { graph->replay(); };
#else
  return work;
#endif
}

Grid grid_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool is_float = tensor.scalar_type() == at::kFloat;
  TORCH_CHECK(tensor.dim() <= 4 && (is_float || tensor.scalar_type() == at::kBFloat16));
  const auto size = [&](int from_end) {
    return from_end > tensor.dim() ? 1 : static_cast<int>(tensor.size(-from_end));
  };
  return {
      data_of<void>(tensor), size(4), size(3), size(2), size(1), is_float ? Element::kFloat : Element::kBf16};
}

}  // namespace nvc::train
