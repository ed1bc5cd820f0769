// The orthogonal rotations that spread outliers over all weights before they are quantised.
#pragma once

#include <optional>

#include "kernels/ops/context.h"

namespace nvc::ops {

struct RotationOptions {
  bool transposed = false;
  Tensor before;  // these three are optional, as long as a row, and fp32, fp16 or bf16
  Tensor after;
  Tensor bias;
  float factor = 1;
  std::optional<DType> out_type;  // by default that of x
};

// U = (H (x) S) / sqrt(size). S is Sylvester's matrix of a power of two, and H is a Hadamard matrix of order
// 1, 12, 20, 28, 36, 52, 60, 108, 116, 124, 140, 156 or 172. Other sizes are refused.
class Hadamard {
 public:
  // With several shards, U is that many diagonal blocks.
  Hadamard(Context& context, int length, int shards = 1);

  // after * factor * U (before * x) + bias along the last axis, in fp32, with the same bits on every device.
  [[nodiscard]] Tensor apply(Context& context, const Tensor& x, const RotationOptions& options = {}) const;

 private:
  int length_;
  int size_ = 0;
  int order_ = 1;
  Tensor signs_;  // H, then its transpose
};

}  // namespace nvc::ops
