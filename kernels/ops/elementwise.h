// Copies, conversions, and the entry to the elementwise kernels.
#pragma once

#include "kernels/ops/context.h"

namespace nvc::ops {

using enum DType;

// Runs `op` over the shape of the first output. Inputs are repeated to that shape; absent outputs are
// dropped.
void map(Context& context, MapOp op, std::initializer_list<Tensor> inputs,
         std::initializer_list<Tensor> outputs, const MapParameters& parameters = {});

// Repeats `from` to the shape of `to` and converts it: floats round to nearest even, integers also saturate.
// Only int32 converts to int32.
void copy(Context& context, const Tensor& from, const Tensor& to);

// These return the tensor itself if it is already row-major and of that type.
[[nodiscard]] Tensor contiguous(Context& context, const Tensor& tensor);
[[nodiscard]] Tensor converted(Context& context, const Tensor& tensor, DType type);

// A vector of fp32, fp16 or bf16 once checked, as contiguous fp32. An absent one stays so.
[[nodiscard]] Tensor optional_floats(Context& context, const Checker& check, const char* name,
                                     const Tensor& vector, std::ptrdiff_t size);

// `out` once checked, or a new tensor if it is absent.
[[nodiscard]] Tensor output_or_new(Context& context, const Checker& check, const Tensor& out, DType type,
                                   const Shape& shape);

}  // namespace nvc::ops
