#include "kernels/ops/tensor.h"

#include <algorithm>
#include <array>

#include "kernels/runtime/error.h"

namespace nvc::ops {
namespace {

[[noreturn]] void refuse_view(const Shape& shape, const std::string& what) {
  throw Error(ErrorKind::kUsage, "a tensor of shape " + describe(shape) + " " + what);
}

}  // namespace

std::string_view name_of(DType type) {
  constexpr std::array kNames = {"bool", "uint8", "int8", "fp8", "int16", "fp16", "bf16", "int32", "fp32"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string describe(const Shape& shape) {
  std::string text;
  for (const std::ptrdiff_t extent : shape)
    text.append(text.empty() ? "" : ", ").append(std::to_string(extent));
  return "(" + text + ")";
}

std::ptrdiff_t count_elements(const Shape& shape) {
  if (shape.size() > kMaxRank) refuse_view(shape, "has more than 6 axes");
  std::ptrdiff_t count = 1;
  for (const std::ptrdiff_t extent : shape) {
    if (extent < 0) refuse_view(shape, "has a negative extent");
    if (extent > kMaxElements || (count *= extent) > kMaxElements)
      refuse_view(shape, "has more than " + std::to_string(kMaxElements) + " elements");
  }
  return count;
}

Tensor Tensor::over(void* data, DType type, const Shape& shape) {
  static_cast<void>(count_elements(shape));
  Tensor tensor{data, type, shape, Shape(shape.size(), 1)};
  for (int axis = tensor.rank() - 1; axis > 0; --axis)
    tensor.strides[axis - 1] = tensor.strides[axis] * shape[axis];
  return tensor;
}

int Tensor::checked_axis(int axis) const {
  if (axis < -rank() || axis >= rank()) refuse_view(shape, "has no axis " + std::to_string(axis));
  return axis < 0 ? axis + rank() : axis;
}

std::ptrdiff_t Tensor::size() const { return count_elements(shape); }

bool Tensor::is_contiguous() const {
  std::ptrdiff_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; expected *= shape[axis--]) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

Tensor Tensor::slice(int axis, std::ptrdiff_t first, std::ptrdiff_t count) const {
  if (first < 0 || count < 0 || first > extent(axis) - count) {
    refuse_view(shape, "has no " + std::to_string(count) + " entries from " + std::to_string(first) +
                           " on axis " + std::to_string(axis));
  }
  Tensor view = *this;
  view.data = element_address(data, type, first * stride(axis));
  view.shape[checked_axis(axis)] = count;
  return view;
}

Tensor Tensor::transposed(int first, int second) const {
  Tensor view = *this;
  std::swap(view.shape[checked_axis(first)], view.shape[checked_axis(second)]);
  std::swap(view.strides[checked_axis(first)], view.strides[checked_axis(second)]);
  return view;
}

Tensor Tensor::permuted(std::initializer_list<int> axes) const {
  Tensor view{data, type, {}, {}, owner};
  unsigned seen = 0;
  for (const int axis : axes) {
    seen |= 1U << checked_axis(axis);
    view.shape.push_back(extent(axis));
    view.strides.push_back(stride(axis));
  }
  if (view.rank() != rank() || seen + 1 != 1U << rank()) refuse_view(shape, "needs each axis named once");
  return view;
}

Tensor Tensor::flipped(int axis) const {
  Tensor view = *this;
  view.data = element_address(data, type, std::max<std::ptrdiff_t>(extent(axis) - 1, 0) * stride(axis));
  view.strides[checked_axis(axis)] *= -1;
  return view;
}

Tensor Tensor::split(int axis, std::ptrdiff_t outer) const {
  axis = checked_axis(axis);
  if (outer <= 0 || shape[axis] % outer != 0)
    refuse_view(shape, "cannot split axis " + std::to_string(axis) + " in " + std::to_string(outer));
  Tensor view = *this;
  view.shape[axis] /= outer;
  view.strides.insert(view.strides.begin() + axis, strides[axis] * view.shape[axis]);
  view.shape.insert(view.shape.begin() + axis, outer);
  return view;
}

Tensor Tensor::broadcast(const Shape& to) const {
  Tensor view{data, type, to, Shape(to.size(), 0), owner};
  for (int back = 1; back <= rank(); ++back) {
    if (back > view.rank() || (extent(-back) != 1 && extent(-back) != view.extent(-back)))
      refuse_view(shape, "cannot be repeated to " + describe(to));
    if (extent(-back) != 1) view.strides[view.rank() - back] = stride(-back);
  }
  return view;
}

Tensor Tensor::reshaped(const Shape& to) const {
  if (count_elements(to) != size() || (!is_contiguous() && size() != 0))
    refuse_view(shape, "and strides " + describe(strides) + " cannot be viewed as " + describe(to));
  Tensor view = over(data, type, to);
  view.owner = owner;
  return view;
}

void Checker::refuse(const std::string& why) const {
  throw Error(ErrorKind::kUsage, std::string(operation_) + ": " + why);
}

void Checker::that(bool holds, const char* rule) const {
  if (!holds) refuse(rule);
}

void Checker::present(const char* name, const Tensor& tensor) const {
  if (!tensor.present()) refuse(std::string(name) + " is missing");
  if (tensor.strides.size() != tensor.shape.size())
    refuse(std::string(name) + " needs a stride for each axis");
  if (reinterpret_cast<std::uintptr_t>(tensor.data) % bytes_of(tensor.type) != 0)
    refuse(std::string(name) + " is not aligned to its element type");
}

void Checker::type(const char* name, const Tensor& tensor, std::initializer_list<DType> allowed) const {
  present(name, tensor);
  if (std::find(allowed.begin(), allowed.end(), tensor.type) != allowed.end()) return;
  std::string list;
  for (const DType type : allowed) list.append(list.empty() ? "" : " or ").append(name_of(type));
  refuse(std::string(name) + " is " + std::string(name_of(tensor.type)) + ", not " + list);
}

void Checker::rank(const char* name, const Tensor& tensor, int rank) const {
  present(name, tensor);
  if (tensor.rank() != rank)
    refuse(std::string(name) + " has shape " + describe(tensor.shape) + ", not rank " + std::to_string(rank));
}

void Checker::shape(const char* name, const Tensor& tensor, const Shape& shape) const {
  present(name, tensor);
  if (tensor.shape != shape)
    refuse(std::string(name) + " has shape " + describe(tensor.shape) + ", not " + describe(shape));
}

void Checker::matches(const char* name, const Tensor& tensor, DType type, const Shape& shape) const {
  this->type(name, tensor, {type});
  this->shape(name, tensor, shape);
}

void Checker::output(const char* name, const Tensor& tensor, DType type, const Shape& shape) const {
  matches(name, tensor, type, shape);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (shape[axis] > 1 && tensor.strides[axis] == 0 && tensor.size() != 0)
      refuse(std::string(name) + " repeats its elements, so it cannot be written");
  }
}

}  // namespace nvc::ops
