// Hopper's barriers and bulk copies. Shared memory is named by its 32-bit address.
#pragma once

#include <cuda.h>

#include "kernels/cuda/tensor/install.cuh"

namespace nvc::ops::cuda {

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

struct Barrier {
  unsigned address;

  __device__ __forceinline__ void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  // Arrives, and holds the phase open until copies have brought this many bytes.
  __device__ __forceinline__ void expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Arrives at the same barrier in another block of the cluster, or in this one.
  __device__ __forceinline__ void arrive_in(int block) const {
    asm volatile(
        "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
        "r"(block)
        : "memory");
  }

  __device__ __forceinline__ bool has_passed(unsigned parity) const {
    unsigned passed;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(passed)
        : "r"(address), "r"(parity)
        : "memory");
    return passed != 0;
  }

  // In a debug build, a wait of about a second fails the kernel rather than hanging the card.
  __device__ __forceinline__ void wait(unsigned parity) const {
#ifdef NDEBUG
    while (!has_passed(parity)) {
    }
#else
    if (has_passed(parity)) return;
    for (const long long start = clock64(); !has_passed(parity);) {
      if (clock64() - start > 1LL << 31) __trap();
    }
#endif
  }
};

// A place in a ring of stages, and the parity of the lap.
template <int kStages>
struct RingCursor {
  int slot = 0;
  unsigned parity = 0;

  __device__ __forceinline__ void advance() {
    if (++slot < kStages) return;
    slot = 0;
    parity ^= 1;
  }
};

__device__ __forceinline__ void copy_bytes(unsigned to, const void* from, int bytes, Barrier full) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
      "l"(from), "r"(bytes), "r"(full.address)
      : "memory");
}

__device__ __forceinline__ void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Copies one box to the same place in each of the cluster's first `blocks` blocks, or with 1 to this block.
__device__ __forceinline__ void copy_box(unsigned to, const CUtensorMap& map, int3 corner, Barrier full,
                                         int blocks) {
  if (blocks == 1) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, "
        "%5}], [%2];" ::"r"(to),
        "l"(&map), "r"(full.address), "r"(corner.x), "r"(corner.y), "r"(corner.z)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
        "l"(&map), "r"(full.address), "r"(corner.x), "r"(corner.y), "r"(corner.z),
        "h"(static_cast<std::uint16_t>((1 << blocks) - 1))
        : "memory");
  }
}

}  // namespace nvc::ops::cuda
