// Where tensor operations run: one device, one queue, and memory for results.
#pragma once

#include <functional>
#include <span>

#include "kernels/ops/op_table.h"
#include "kernels/ops/tensor.h"
#include "kernels/runtime/device.h"

namespace nvc::ops {

// One thread uses a context at a time. The device and the queue must outlive it. On the "scalar" device every
// operation runs its plain reference.
class Context {
 public:
  Context(Device& device, Queue& queue);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] const OpTable& kernels() const { return table_; }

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

  // Queues work that sets a flag on finding bad data, waits, and returns whether it did.
  [[nodiscard]] bool finds_fault(const std::function<void(std::int32_t* fault)>& work);

 private:
  Tensor upload_bytes(DType type, const Shape& shape, std::span<const std::byte> bytes);
  void download_bytes(const Tensor& tensor, void* to);

  Device& device_;
  Queue& queue_;
  OpTable table_{};
  std::vector<Buffer> buffers_;
};

}  // namespace nvc::ops
