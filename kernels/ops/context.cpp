#include "kernels/ops/context.h"

#include <algorithm>

#include "kernels/ops/elementwise.h"
#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"

namespace nvc::ops {
namespace {

bool is_unused(const Buffer& buffer) { return buffer.owner().use_count() == 1; }

}  // namespace

Context::Context(Device& device, Queue& queue, CoreKernels /*only*/)
    : device_(device), queue_(queue), table_(device.kernels()) {
  [[maybe_unused]] const std::string name = device.name();
  reference::install(table_);
#ifdef __x86_64__
  if (name == "avx2" || name == "avxvnni") avx2::install(table_);
  if (name == "avx512bw") avx512bw::install(table_);
  if (name == "avx512" || name == "amx") avx512vnni::install(table_);
  if (name == "amx") avx512vnni::install_amx_gemm(table_);
#endif
#ifdef NVC_HAVE_CUDA
  if (device.is_gpu()) cuda::install_core(table_);
#endif
}

Context::~Context() {
  try {
    queue_.wait();
  } catch (const Error&) {
    // A failed queue runs nothing more, so the memory is free to go.
  }
}

Tensor Context::empty(DType type, const Shape& shape) {
  Tensor tensor = Tensor::over(nullptr, type, shape);
  const auto bytes = round_up<std::size_t>(tensor.bytes() + 1, 256);
  auto found = std::find_if(buffers_.begin(), buffers_.end(), [&](const Buffer& buffer) {
    return is_unused(buffer) && buffer.size() >= bytes && buffer.size() <= 2 * bytes;
  });
  if (found == buffers_.end()) found = buffers_.insert(found, device_.allocate(bytes));
  tensor.data = found->data();
  tensor.owner = found->owner();
  return tensor;
}

Tensor Context::zeros(DType type, const Shape& shape) {
  Tensor tensor = empty(type, shape);
  queue_.zero(tensor.data, tensor.bytes());
  return tensor;
}

void Context::release_unused() {
  queue_.wait();
  std::erase_if(buffers_, is_unused);
}

Tensor Context::upload_bytes(DType type, const Shape& shape, std::span<const std::byte> bytes) {
  Checker("upload").that(bytes.size() == Tensor::over(nullptr, type, shape).bytes(),
                         "the elements do not fill the shape");
  Tensor tensor = empty(type, shape);
  queue_.copy(tensor.data, bytes.data(), bytes.size());
  queue_.wait();
  return tensor;
}

Tensor Context::from_floats(DType type, const Shape& shape, const std::vector<float>& values) {
  Checker("from_floats").that(type != DType::kI32, "floats do not convert to int32");
  const DefaultFloatEnvironment environment;
  std::vector<std::byte> bytes(values.size() * bytes_of(type));
  for (std::ptrdiff_t at = 0; at < std::ssize(values); ++at)
    store_element(bytes.data(), type, at, values[at]);
  return upload_bytes(type, shape, bytes);
}

void Context::download_bytes(const Tensor& tensor, void* to) {
  queue_.copy(to, contiguous(*this, tensor).data, tensor.bytes());
  queue_.wait();
}

std::vector<float> Context::to_floats(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.bytes());
  download_bytes(tensor, bytes.data());
  const DefaultFloatEnvironment environment;
  std::vector<float> values(tensor.size());
  for (std::ptrdiff_t at = 0; at < std::ssize(values); ++at)
    values[at] = load_element(bytes.data(), tensor.type, at);
  return values;
}

}  // namespace nvc::ops
