// The warp-wide tensor-core instructions that the codec's kernels do not use.
#pragma once

#include "kernels/cuda/mma.cuh"
#include "kernels/ops/elements.h"

namespace nvc::ops::cuda {

#define NVC_MMA_SUMS "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
#define NVC_MMA_A "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])

#define NVC_DENSE_MMA(shape_and_types)                                                             \
  asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : NVC_MMA_SUMS                                                                               \
      : NVC_MMA_A, "r"(b[0]), "r"(b[1]))

#define NVC_SPARSE_MMA(shape_and_types)                                        \
  asm(NVC_SPARSE_OPCODE shape_and_types                                        \
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%0,%1,%2,%3}, %12, 0;" \
      : NVC_MMA_SUMS                                                           \
      : NVC_MMA_A, "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(metadata))

// sums (16 x 8, the bits of floats or int32) += a (16 x 32 bytes) * b (32 bytes x 8).
template <DType Type>
__device__ __forceinline__ void dense_mma(unsigned* sums, const unsigned* a, const unsigned* b) {
  if constexpr (Type == DType::kF16) NVC_DENSE_MMA("m16n8k16.row.col.f32.f16.f16.f32");
  if constexpr (Type == DType::kBf16) NVC_DENSE_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  if constexpr (Type == DType::kI8) NVC_DENSE_MMA("m16n8k32.row.col.s32.s8.s8.s32");
}

// The same with a's 32 bytes spread over 64 of b.
template <DType Type>
__device__ __forceinline__ void sparse_mma(unsigned* sums, const unsigned* a, const unsigned* b,
                                           unsigned metadata) {
  if constexpr (Type == DType::kF16) NVC_SPARSE_MMA("m16n8k32.row.col.f32.f16.f16.f32");
  if constexpr (Type == DType::kBf16) NVC_SPARSE_MMA("m16n8k32.row.col.f32.bf16.bf16.f32");
  if constexpr (Type == DType::kI8) NVC_SPARSE_MMA("m16n8k64.row.col.s32.s8.s8.s32");
}

}  // namespace nvc::ops::cuda
