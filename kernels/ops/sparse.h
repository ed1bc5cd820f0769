// Products of 2:4 sparse matrices: each aligned group of four along K has at most two non-zeros.
// The types are fp16, bf16, fp8 and int8, and K is any multiple of 4.
#pragma once

#include "kernels/ops/gemm.h"

namespace nvc::ops {

struct Compressed {
  Tensor values;    // (M, K / 2)
  Tensor metadata;  // uint8 (M, K / 8 rounded up); kernels/gemm/sparse_pattern.h defines its nibbles
};

// Refuses a denser matrix, which it waits for the queue to learn.
[[nodiscard]] Compressed compress(Context& context, const Tensor& a);

// A compressed matrix in the order that one device multiplies it. Make it once for weights that do not
// change.
class SparseMatrix {
 public:
  // `values` is (K / 2, M) with `transposed`. The metadata may also be int16 or int32 words of the same
  // bytes. Refuses a nibble that names no pair, which it waits for the queue to learn.
  SparseMatrix(Context& context, const Tensor& values, const Tensor& metadata, bool transposed = false);

  // Times B (K, N), with any epilogue. By default the result is int32 for int8 and fp32 otherwise.
  Tensor multiply(Context& context, const Tensor& b, const GemmOptions& options = {}) const;

 private:
  const Device* device_;
  DType type_;
  int m_ = 0;
  int k_ = 0;
  Tensor arranged_;
};

// The same in one call. B is (N, K) with `trans_b`.
Tensor gemm_sp(Context& context, const Tensor& values, const Tensor& metadata, const Tensor& b,
               bool trans_a = false, bool trans_b = false, const GemmOptions& options = {});

}  // namespace nvc::ops
