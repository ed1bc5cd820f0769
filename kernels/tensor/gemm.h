// One matrix product with one epilogue, behind every dense and sparse operation.
#pragma once

#include "kernels/gemm/activations.h"
#include "kernels/tensor/elements.h"

namespace nvc::ops {

enum class Activation : std::uint8_t { kIdentity, kGelu, kRelu, kHardswish, kWeightedSilu };

// The choice is outside the loops, so that the values' chains of operations overlap.
template <class T, int kCount>
NVC_INLINE void activate(Activation activation, T (&values)[kCount]) {
  if (activation == Activation::kRelu) {
    NVC_UNROLL
    for (T& value : values) value = Math<T>::max(value, Math<T>::splat(0));
  } else if (activation == Activation::kHardswish) {
    NVC_UNROLL
    for (T& value : values) value = hardswish(value);
  } else if (activation == Activation::kGelu) {
    NVC_UNROLL
    for (T& value : values) value = gelu(value);
  } else if (activation == Activation::kWeightedSilu) {
    NVC_UNROLL
    for (T& value : values) value = weighted_silu(value);
  }
}

// A batch of matrices. Strides count elements.
struct Matrices {
  void* data = nullptr;
  DType type = DType::kF32;
  std::ptrdiff_t batch_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 1;

  [[nodiscard]] NVC_INLINE std::uint8_t* address(int batch, int row, int column) const {
    return element_address(data, type, batch * batch_stride + row * row_stride + column * column_stride);
  }
  [[nodiscard]] NVC_INLINE float load(int batch, int row, int column) const {
    return load_element(address(batch, row, column), type, 0);
  }
};

// out = output_scale * activation(alpha * row scale * column scale * sum + beta * addend + biases).
// Every array is optional. An int32 output takes the bare sum.
struct Epilogue {
  float alpha = 1;
  float beta = 0;
  float output_scale = 1;
  Activation activation = Activation::kIdentity;
  const float* row_scales = nullptr;
  const float* column_scales = nullptr;
  const float* row_bias = nullptr;
  const float* column_bias = nullptr;
  Matrices addend;
  Matrices out;

  static NVC_INLINE float entry_or(const float* values, int at, float absent) {
    return values == nullptr ? absent : values[at];
  }
  [[nodiscard]] NVC_INLINE float row_scale(int row) const { return alpha * entry_or(row_scales, row, 1); }

  [[nodiscard]] NVC_INLINE bool only_converts() const {
    return alpha == 1 && output_scale == 1 && activation == Activation::kIdentity && row_scales == nullptr &&
           column_scales == nullptr && row_bias == nullptr && column_bias == nullptr &&
           addend.data == nullptr;
  }

  NVC_INLINE void finish(int batch, int row, int column, float sum) const {
    float total = entry_or(row_bias, row, 0) + entry_or(column_bias, column, 0);
    if (addend.data != nullptr) total = Math<float>::fma(beta, addend.load(batch, row, column), total);
    float value[1] = {add_product(total, sum, row_scale(row), entry_or(column_scales, column, 1))};
    activate(activation, value);
    store_element(out.address(batch, row, column), out.type, 0, value[0] * output_scale);
  }
  NVC_INLINE void finish(int batch, int row, int column, std::int32_t sum) const {
    if (out.type == DType::kI32) {
      *reinterpret_cast<std::int32_t*>(out.address(batch, row, column)) = sum;
    } else {
      finish(batch, row, column, static_cast<float>(sum));
    }
  }
};

// Overrides the shape-based choice of the Hopper kernel's tiles; zero leaves it be. Results do not change.
struct Tiling {
  int columns = 0;  // 128 or 256
  int cluster = 0;  // 1, 2 or 4 thread blocks that share their loads of B
};

struct GemmArgs {
  int batches = 1;
  int m = 0;
  int n = 0;
  int k = 0;
  Matrices a;           // (m, k), with contiguous rows
  Matrices b;           // (k, n), of the same type
  bool sparse = false;  // a.data is then as TensorKernels::arrange left it
  Epilogue epilogue;
  Tiling tiling;
  void* scratch = nullptr;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return row_offset(batches, m) * n; }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const auto batch = static_cast<int>(item / n / m);
    const auto row = static_cast<int>(item / n % m);
    const auto column = static_cast<int>(item % n);
    if (b.type == DType::kI8) {
      const auto* left = reinterpret_cast<const std::int8_t*>(a.address(batch, row, 0));
      const auto* right = reinterpret_cast<const std::int8_t*>(b.address(batch, 0, column));
      std::int32_t sum = 0;
      for (int i = 0; i < k; ++i) sum += left[i] * right[i];
      epilogue.finish(batch, row, column, sum);
    } else {
      float sum = 0;
      for (int i = 0; i < k; ++i)
        sum = Math<float>::fma(a.load(batch, row, i), b.load(batch, i, column), sum);
      epilogue.finish(batch, row, column, sum);
    }
  }
};

}  // namespace nvc::ops
