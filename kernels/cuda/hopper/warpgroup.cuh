// What surrounds the asynchronous tensor-core instructions of sm_90a.
#pragma once

#include "kernels/cuda/mma.cuh"

// The sums as operands of an asm statement, and ten of their names.
// clang-format off
#define NVC_SUMS_16(i) NVC_SUMS_4(i), NVC_SUMS_4((i) + 4), NVC_SUMS_4((i) + 8), NVC_SUMS_4((i) + 12)
#define NVC_SUMS_64(i) NVC_SUMS_16(i), NVC_SUMS_16((i) + 16), NVC_SUMS_16((i) + 32), NVC_SUMS_16((i) + 48)
#define NVC_TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
// clang-format on

namespace nvc::cuda {

// Describes lines of kLineBytes (64 or 128), swizzled to that width, in groups of eight. If the lines run
// across the depth, `panel_bytes` is the distance to the next 128 bytes of each line.
template <int kLineBytes>
__device__ __forceinline__ std::uint64_t describe_tile(unsigned address, unsigned panel_bytes = 16) {
  constexpr std::uint64_t kSwizzle = kLineBytes == 128 ? 1 : 2;
  return (address & 0x3FFFF) >> 4 | panel_bytes >> 4 << 16 | std::uint64_t{8 * kLineBytes >> 4} << 32 |
         kSwizzle << 62;
}

__device__ __forceinline__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the last kPending groups that were committed.
template <int kPending>
__device__ __forceinline__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

}  // namespace nvc::cuda
