// A strided view of device memory, as the tensor operations take and return it.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/tensor/elements.h"

namespace nvc::ops {

using Shape = std::vector<std::ptrdiff_t>;

// Copies and views share the elements. Negative axes count from the end.
struct Tensor {
  void* data = nullptr;  // aligned to one element; nothing more is assumed
  DType type = DType::kF32;
  Shape shape;
  Shape strides;                // in elements, and of any sign
  std::shared_ptr<void> owner;  // empty if the memory is the caller's

  // Row-major, over memory that the caller owns.
  [[nodiscard]] static Tensor over(void* data, DType type, const Shape& shape);

  // Optional arguments default to an absent tensor.
  [[nodiscard]] bool present() const { return data != nullptr; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] std::ptrdiff_t extent(int axis) const { return shape[checked_axis(axis)]; }
  [[nodiscard]] std::ptrdiff_t stride(int axis) const { return strides[checked_axis(axis)]; }
  [[nodiscard]] std::ptrdiff_t size() const;
  [[nodiscard]] std::size_t bytes() const { return size() * bytes_of(type); }
  [[nodiscard]] bool is_contiguous() const;
  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data);
  }

  [[nodiscard]] Tensor slice(int axis, std::ptrdiff_t first, std::ptrdiff_t count) const;
  [[nodiscard]] Tensor transposed(int first = -2, int second = -1) const;
  [[nodiscard]] Tensor permuted(std::initializer_list<int> axes) const;
  [[nodiscard]] Tensor flipped(int axis) const;
  // Makes two axes of one; the outer has `outer` entries.
  [[nodiscard]] Tensor split(int axis, std::ptrdiff_t outer) const;
  // Repeats axes of one entry, and adds leading axes.
  [[nodiscard]] Tensor broadcast(const Shape& to) const;
  // Needs a contiguous tensor.
  [[nodiscard]] Tensor reshaped(const Shape& to) const;

 private:
  [[nodiscard]] int checked_axis(int axis) const;
};

[[nodiscard]] std::string_view name_of(DType type);
// Such as "(2, 3)".
[[nodiscard]] std::string describe(const Shape& shape);
// Throws for a negative extent, and past kMaxRank or kMaxElements.
[[nodiscard]] std::ptrdiff_t count_elements(const Shape& shape);

// Checks one operation's arguments. Each failure is an Error of kind kUsage that names both.
class Checker {
 public:
  constexpr explicit Checker(std::string_view operation) : operation_(operation) {}

  [[noreturn]] void refuse(const std::string& why) const;
  void that(bool holds, const char* rule) const;
  void type(const char* name, const Tensor& tensor, std::initializer_list<DType> allowed) const;
  void rank(const char* name, const Tensor& tensor, int rank) const;
  void shape(const char* name, const Tensor& tensor, const Shape& shape) const;
  void matches(const char* name, const Tensor& tensor, DType type, const Shape& shape) const;
  // Also refuses a view that repeats its elements.
  void output(const char* name, const Tensor& tensor, DType type, const Shape& shape) const;

 private:
  void present(const char* name, const Tensor& tensor) const;

  std::string_view operation_;
};

}  // namespace nvc::ops
