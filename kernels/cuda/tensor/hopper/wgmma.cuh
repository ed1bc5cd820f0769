// The warpgroup's tensor-core instructions: 64 rows of A times 128 or 256 columns of B, both in shared
// memory.
#pragma once

#include "kernels/cuda/hopper/warpgroup.cuh"

namespace nvc::ops::cuda {

using namespace nvc::cuda;

// Keeps the compiler from moving uses of the sums across the asynchronous instructions.
template <int kStrips, int kCount>
__device__ __forceinline__ void pin_sums(unsigned (&sums)[kStrips][kCount]) {
#pragma unroll
  for (int i = 0; i < kStrips * kCount; ++i) asm volatile("" : "+r"(sums[i / kCount][i % kCount])::"memory");
}

// clang-format off
#define NVC_SIXTY NVC_TEN() NVC_TEN(1) NVC_TEN(2) NVC_TEN(3) NVC_TEN(4) NVC_TEN(5)
#define NVC_NAMES_128 "{" NVC_SIXTY "%60,%61,%62,%63}, %64, %65"
#define NVC_NAMES_256 "{" NVC_SIXTY NVC_TEN(6) NVC_TEN(7) NVC_TEN(8) NVC_TEN(9) NVC_TEN(10) NVC_TEN(11) \
                      "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129"
#define NVC_WGMMA_INPUTS "l"(a), "l"(b), "r"(metadata), "r"(accumulate)

// `sp` and `selector` are empty for a dense product.
#define NVC_WGMMA_128(sp, depth_and_types, selector, tail)                                         \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %67, 0; wgmma.mma_async" sp ".sync.aligned.m64n128" \
               depth_and_types NVC_NAMES_128 selector ", p" tail "; }" : NVC_SUMS_64(0) : NVC_WGMMA_INPUTS)
#define NVC_WGMMA_256(sp, depth_and_types, selector, tail)                                          \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %131, 0; wgmma.mma_async" sp ".sync.aligned.m64n256" \
               depth_and_types NVC_NAMES_256 selector ", p" tail "; }"                              \
               : NVC_SUMS_64(0), NVC_SUMS_64(64) : NVC_WGMMA_INPUTS)
#define NVC_WGMMA(dense_depth, sparse_depth, types, tail)                                            \
  {                                                                                                  \
    if constexpr (kCount == 64 && !kSparse) NVC_WGMMA_128("", dense_depth types, "", tail);          \
    if constexpr (kCount == 64 && kSparse) NVC_WGMMA_128(".sp", sparse_depth types, ", %66, 0", tail); \
    if constexpr (kCount == 128 && !kSparse) NVC_WGMMA_256("", dense_depth types, "", tail);         \
    if constexpr (kCount == 128 && kSparse) NVC_WGMMA_256(".sp", sparse_depth types, ", %130, 0", tail); \
  }
// clang-format on

// sums = or += 32 bytes of A's depth times B. With kRowsOfB, B's lines run along its rows (16-bit types
// only).
template <DType Type, bool kRowsOfB, bool kSparse, int kCount>
__device__ __forceinline__ void wgmma(unsigned (&sums)[kCount], std::uint64_t a, std::uint64_t b,
                                      unsigned metadata, int accumulate) {
  if constexpr (Type == DType::kI8) NVC_WGMMA("k32", "k64", ".s32.s8.s8 ", "")
  if constexpr (Type == DType::kF8) NVC_WGMMA("k32", "k64", ".f32.e4m3.e4m3 ", ", 1, 1")
  if constexpr (Type == DType::kF16 && !kRowsOfB) NVC_WGMMA("k16", "k32", ".f32.f16.f16 ", ", 1, 1, 0, 0")
  if constexpr (Type == DType::kF16 && kRowsOfB) NVC_WGMMA("k16", "k32", ".f32.f16.f16 ", ", 1, 1, 0, 1")
  if constexpr (Type == DType::kBf16 && !kRowsOfB) NVC_WGMMA("k16", "k32", ".f32.bf16.bf16 ", ", 1, 1, 0, 0")
  if constexpr (Type == DType::kBf16 && kRowsOfB) NVC_WGMMA("k16", "k32", ".f32.bf16.bf16 ", ", 1, 1, 0, 1")
}

}  // namespace nvc::ops::cuda
