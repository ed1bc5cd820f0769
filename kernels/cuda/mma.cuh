// Tensor-core instructions of sm_80 and later.
#pragma once

#include <cuda_runtime.h>

#include "kernels/tensor/elements.h"

namespace nvc::cuda {

#if CUDART_VERSION >= 12050
#define NVC_SPARSE_OPCODE "mma.sp::ordered_metadata.sync.aligned."
#else
#define NVC_SPARSE_OPCODE "mma.sp.sync.aligned."
#endif

#define NVC_SUMS_4(i) "+r"(sums[i]), "+r"(sums[(i) + 1]), "+r"(sums[(i) + 2]), "+r"(sums[(i) + 3])
#define NVC_MMA_A "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])

#define NVC_DENSE_MMA(shape_and_types)                                                             \
  asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : NVC_SUMS_4(0)                                                                              \
      : NVC_MMA_A, "r"(b[0]), "r"(b[1]))

#define NVC_SPARSE_MMA(shape_and_types)                                        \
  asm(NVC_SPARSE_OPCODE shape_and_types                                        \
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%0,%1,%2,%3}, %12, 0;" \
      : NVC_SUMS_4(0)                                                          \
      : NVC_MMA_A, "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(metadata))

// sums (16 x 8, the bits of floats or int32) += a (16 x 32 bytes) * b (32 bytes x 8).
template <ops::DType Type, class Sum>
__device__ __forceinline__ void dense_mma(Sum* sums, const unsigned* a, const unsigned* b) {
  if constexpr (Type == ops::DType::kF16) NVC_DENSE_MMA("m16n8k16.row.col.f32.f16.f16.f32");
  if constexpr (Type == ops::DType::kBf16) NVC_DENSE_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  if constexpr (Type == ops::DType::kI8) NVC_DENSE_MMA("m16n8k32.row.col.s32.s8.s8.s32");
}

// The same with a's 32 bytes spread over 64 of b.
template <ops::DType Type, class Sum>
__device__ __forceinline__ void sparse_mma(Sum* sums, const unsigned* a, const unsigned* b,
                                           unsigned metadata) {
  if constexpr (Type == ops::DType::kF16) NVC_SPARSE_MMA("m16n8k32.row.col.f32.f16.f16.f32");
  if constexpr (Type == ops::DType::kBf16) NVC_SPARSE_MMA("m16n8k32.row.col.f32.bf16.bf16.f32");
  if constexpr (Type == ops::DType::kI8) NVC_SPARSE_MMA("m16n8k64.row.col.s32.s8.s8.s32");
}

// The int8 forms, on fragments as the codec's packed matrices hold them.
__device__ __forceinline__ void mma_int8(int* sums, const uint4& a, uint2 b) {
  const unsigned words[] = {a.x, a.y, a.z, a.w, b.x, b.y};
  dense_mma<ops::DType::kI8>(sums, words, words + 4);
}
__device__ __forceinline__ void sparse_mma_int8(int* sums, const uint4& a, uint2 b_low, uint2 b_high,
                                                unsigned places) {
  const unsigned words[] = {a.x, a.y, a.z, a.w, b_low.x, b_low.y, b_high.x, b_high.y};
  sparse_mma<ops::DType::kI8>(sums, words, words + 4, places);
}

// Loads four matrices of 8 rows of 16 bytes; lane l points at row l % 8 of matrix l / 8.
__device__ __forceinline__ void load_matrices(unsigned (&fragment)[4], const void* shared_row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared_row)))
               : "memory");
}

}  // namespace nvc::cuda
