// One device, on which libtorch, the codec's kernels and the trainer's own all run in one order.
#pragma once

#include <memory>
#include <span>

#include "apps/train/runtime/runner.h"
#include "apps/train/runtime/torch.h"
#include "kernels/runtime/device.h"

namespace nvc::train {

// Use it from the thread that made it. It must outlive the tensors made with it.
class Compute {
 public:
  // Matrix products take bf16 on a GPU and floats on a CPU, unless `product_type` says otherwise.
  explicit Compute(std::shared_ptr<Device> device, std::optional<at::ScalarType> product_type = {});

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] Runner& runner() const { return *runner_; }
  [[nodiscard]] at::ScalarType product_type() const { return product_type_; }

  [[nodiscard]] Tensor empty(at::IntArrayRef sizes, at::ScalarType type = at::kFloat) const {
    return at::empty(sizes, at::device(place_).dtype(type));
  }
  [[nodiscard]] Tensor zeros(at::IntArrayRef sizes, at::ScalarType type = at::kFloat) const {
    return empty(sizes, type).zero_();
  }

  // Neither of these waits for the device.
  void copy_bytes(const Tensor& to, std::span<const std::byte> from) const;
  template <class T>
  [[nodiscard]] Tensor upload(const std::vector<T>& values, at::ScalarType type) const {
    Tensor tensor =
        empty({static_cast<std::int64_t>(values.size() * sizeof(T) / at::elementSize(type))}, type);
    copy_bytes(tensor, std::as_bytes(std::span(values)));
    return tensor;
  }

  void run(const Kernel& kernel) const { runner_->run(kernel); }
  // Over the first dimension of floats, several times as fast on a GPU as libtorch's sum().
  [[nodiscard]] Tensor sum_rows(const Tensor& terms) const;

 private:
  std::shared_ptr<Device> device_;
  std::unique_ptr<Queue> queue_;
  std::unique_ptr<Runner> runner_;
  at::Device place_;
  at::ScalarType product_type_;
};

// A contiguous float or bf16 tensor of up to four dimensions, channels last. An undefined one has no data.
[[nodiscard]] Grid grid_of(const Tensor& tensor);

template <class T = float>
[[nodiscard]] T* data_of(const Tensor& tensor) {
  TORCH_CHECK(tensor.is_contiguous());
  return static_cast<T*>(tensor.data_ptr());
}

}  // namespace nvc::train
