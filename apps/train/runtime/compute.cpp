#include "apps/train/runtime/compute.h"

namespace nvc::train {

Compute::Compute(std::shared_ptr<Device> device, std::optional<at::ScalarType> product_type)
    : device_(std::move(device)),
      queue_(device_->make_queue()),
      runner_(device_->is_gpu() ? make_gpu_runner(*device_, *queue_) : std::make_unique<Runner>(*queue_)),
      place_(device_->is_gpu() ? at::Device(at::kCUDA, 0) : at::Device(at::kCPU)),
      product_type_(product_type.value_or(device_->is_gpu() ? at::kBFloat16 : at::kFloat)) {}

void Compute::copy_bytes(const Tensor& to, std::span<const std::byte> from) const {
  TORCH_CHECK(to.nbytes() == from.size());
  // libtorch keeps pinned memory until the copy is done.
  const Tensor staged = at::empty(to.sizes(), at::dtype(to.dtype()).pinned_memory(device_->is_gpu()));
  std::copy(from.begin(), from.end(), data_of<std::byte>(staged));
  to.copy_(staged, true);
}

Tensor Compute::sum_rows(const Tensor& terms) const {
  Tensor rows = terms.flatten(1);
  while (rows.size(0) > 1) {
    const Tensor sums = empty({ceil_div<std::int64_t>(rows.size(0), SumRows::kTerms), rows.size(1)});
    run(SumRows{grid_of(rows), grid_of(sums)});
    rows = sums;
  }
  return rows.view(terms.sizes().slice(1));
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
