// Tensor-core instructions of sm_80 and later.
#pragma once

#include <cuda_runtime.h>

namespace nvc::cuda {

// sums (16 x 8) += a (16 x 32) * b (32 x 8).
__device__ __forceinline__ void mma_int8(int* sums, const uint4& a, uint2 b) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

#if CUDART_VERSION >= 12050
#define NVC_SPARSE_OPCODE "mma.sp::ordered_metadata.sync.aligned."
#else
#define NVC_SPARSE_OPCODE "mma.sp.sync.aligned."
#endif

// The same with a's 32 bytes spread over 64 of b, two in each four as `places` says.
__device__ __forceinline__ void sparse_mma_int8(int* sums, const uint4& a, uint2 b_low, uint2 b_high,
                                                unsigned places) {
  asm(NVC_SPARSE_OPCODE
      "m16n8k64.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%0,%1,%2,%3}, %12, 0;"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low.x), "r"(b_low.y), "r"(b_high.x), "r"(b_high.y),
        "r"(places));
}

// Loads four matrices of 8 rows of 16 bytes; lane l points at row l % 8 of matrix l / 8.
__device__ __forceinline__ void load_matrices(unsigned (&fragment)[4], const void* shared_row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared_row)))
               : "memory");
}

}  // namespace nvc::cuda
