// Where tensor operations run: one device, one queue, and memory for results.
#pragma once

#include <span>

#include "kernels/ops/tensor.h"
#include "kernels/runtime/device.h"
#include "kernels/tensor/plain.h"

namespace nvc::ops {

// Asks for a context that needs only nvc_ops_core. On a GPU its trellis search alone is tuned.
struct CoreKernels {};

// One thread uses a context at a time. The device and the queue must outlive it. On the "scalar" device every
// operation runs its plain reference.
class Context {
 public:
  Context(Device& device, Queue& queue);
  Context(Device& device, Queue& queue, CoreKernels /*only*/);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] const TensorKernels& kernels() const { return table_.tensor; }

  // Uninitialised and row-major. Once dropped, its memory serves this queue's later work, so a tensor need
  // not outlive the operations that were queued on it.
  [[nodiscard]] Tensor empty(DType type, const Shape& shape);
  [[nodiscard]] Tensor zeros(DType type, const Shape& shape);
  // Waits for the queue, and hands the memory of dropped tensors back to the device.
  void release_unused();

  // Takes the elements' bytes as they are.
  template <class T>
  [[nodiscard]] Tensor upload(DType type, const Shape& shape, const std::vector<T>& elements) {
    return upload_bytes(type, shape, std::as_bytes(std::span(elements)));
  }
  // Rounds the values to the type.
  [[nodiscard]] Tensor from_floats(DType type, const Shape& shape, const std::vector<float>& values);

  // Both wait for the queue, and list the elements in row-major order.
  template <class T>
  [[nodiscard]] std::vector<T> download(const Tensor& tensor) {
    Checker("download").that(sizeof(T) == bytes_of(tensor.type), "the host type has another size");
    std::vector<T> elements(tensor.size());
    download_bytes(tensor, elements.data());
    return elements;
  }
  [[nodiscard]] std::vector<float> to_floats(const Tensor& tensor);

  // Queues a kernel whose arguments have a Fault, waits, and returns whether it stayed down.
  template <class Args>
  [[nodiscard]] bool accepts(Kernel<Args> kernel, Args args) {
    const Tensor flag = zeros(DType::kI32, {1});
    args.fault = {flag.as<std::int32_t>()};
    kernel(queue_, args);
    return download<std::int32_t>(flag)[0] == 0;
  }

 private:
  Tensor upload_bytes(DType type, const Shape& shape, std::span<const std::byte> bytes);
  void download_bytes(const Tensor& tensor, void* to);

  Device& device_;
  Queue& queue_;
  KernelTable table_;
  std::vector<Buffer> buffers_;
};

}  // namespace nvc::ops
