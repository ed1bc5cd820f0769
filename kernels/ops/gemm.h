// Dense matrix products. Sums are fp32, or int32 for int8, and each result is rounded once, ties to even.
// Operands may have any shape, strides and alignment. `out` is optional and must not overlap A or B.
#pragma once

#include <optional>

#include "kernels/ops/context.h"

namespace nvc::ops {

// Int32 sums cannot overflow up to this depth.
constexpr int kMaxInt8Depth = 131071;

// out = output_scale * activation(alpha * row_scales[i] * column_scales[j] * sum + beta * addend + biases).
struct GemmOptions {
  float alpha = 1;
  Tensor row_scales;     // (m); these four may be fp32, fp16 or bf16
  Tensor column_scales;  // (n)
  Tensor row_bias;       // (m)
  Tensor column_bias;    // (n)
  float beta = 1;
  Tensor addend;  // repeated to the shape of the result; not read if beta is 0; may be `out` itself
  Activation activation = Activation::kIdentity;
  float output_scale = 1;
  // fp32, fp16, bf16, int8 (saturating), or int32 for the bare sums of int8. By default the type of `out`,
  // else of A, but int32 for int8 and fp32 for fp8.
  std::optional<DType> out_type;
  Tensor out;
  Tiling tiling;
};

// A (m, k) times B (k, n), both fp32, fp16, bf16, fp8 or int8. Either or both may have a leading batch axis.
// B is fastest as the transposed view of an (n, k) matrix.
Tensor gemm(Context& context, const Tensor& a, const Tensor& b, const GemmOptions& options = {});

// A (m, k) times B (k, n), in fp16, bf16 or fp32.
Tensor mm(Context& context, const Tensor& a, const Tensor& b, const Tensor& out = {});

// beta * C + alpha * A B. C is (m, n), (n) or absent.
Tensor addmm(Context& context, const Tensor& c, const Tensor& a, const Tensor& b, float beta = 1,
             float alpha = 1, const Tensor& out = {});

// 2 or "fused_bias_col" is the identity, 3 or "fused_bias_gelu" GELU, and 4 or "fused_bias_relu" ReLU.
[[nodiscard]] Activation fused_activation(int id);
[[nodiscard]] Activation fused_activation(std::string_view name);

// activation(beta * C + alpha * A B + bias). The bias is (1, n) if `out` is absent or contiguous, else (m,
// 1).
Tensor fused_addmm_bias_col_act(Context& context, const Tensor& c, const Tensor& a, const Tensor& b,
                                float beta, float alpha, const Tensor& bias,
                                Activation activation = Activation::kIdentity, const Tensor& out = {});

struct BmmOptions {
  float alpha = 1;
  // The first letter is T if B is (batch, n, k); the second is T if A is (batch, k, m).
  std::string_view format = "NN";
  // int8 needs these three, and the other types refuse them.
  Tensor input_scales;            // fp32 (m)
  Tensor mat2_scales;             // fp32 (n)
  std::optional<DType> out_type;  // fp16 or bf16
  Tensor out;
};

// alpha * A B for each batch, in fp16, bf16 or int8.
Tensor bmm(Context& context, const Tensor& a, const Tensor& b, const BmmOptions& options = {});

// The part of gemm() that follows the preparing of A, which `args` describes.
Tensor multiply_prepared(Context& context, const Checker& check, GemmArgs args, const Tensor& b,
                         const Shape& out_shape, DType default_type, const GemmOptions& options);

// The last two axes are the rows and columns, and the one before them is the batch.
[[nodiscard]] Matrices matrices_of(const Tensor& tensor);

// The type in which this device multiplies such operands.
[[nodiscard]] DType product_type(const Context& context, DType type);

}  // namespace nvc::ops
