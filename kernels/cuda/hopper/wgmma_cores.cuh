// A block's products on wgmma and wgmma.sp. Each warp of a warpgroup brings its own rows of the matrix.
#pragma once

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/hopper/warpgroup.cuh"

namespace nvc::cuda {

// clang-format off
#define NVC_INPUTS "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(places), "r"(step)
#define NVC_FIRST_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NVC_WGMMA_32(sp, depth, selector)                                                                    \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %22, 0; wgmma.mma_async" sp ".sync.aligned.m64n32" depth      \
               ".s32.s8.s8 {" NVC_FIRST_16 "}, {%16,%17,%18,%19}, %20" selector ", p; }"                     \
               : NVC_SUMS_16(0) : NVC_INPUTS)
#define NVC_WGMMA_64(sp, depth, selector)                                                                    \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %38, 0; wgmma.mma_async" sp ".sync.aligned.m64n64" depth      \
               ".s32.s8.s8 {" NVC_FIRST_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,"   \
               "%31}, {%32,%33,%34,%35}, %36" selector ", p; }" : NVC_SUMS_16(0), NVC_SUMS_16(16) : NVC_INPUTS)
// clang-format on

struct Wgmma {
  static __device__ __forceinline__ void publish_stores() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  template <int kSlots>
  static __device__ __forceinline__ void await(HalfSums<kSlots>& sums, int half) {
    half == 0 ? await_products<1>() : await_products<0>();
    // Keeps the compiler from reading the sums earlier.
#pragma unroll
    for (int& sum : sums.values) asm volatile("" : "+r"(sum)::"memory");
  }

  template <int kChannels, class Form>
  static __device__ __forceinline__ void start(HalfSums<kPatchSlots<kChannels>> (&halves)[2],
                                               const HalfStrip<kChannels, Form> (&strip)[2],
                                               const QuantisedTile<kChannels>& tile) {
    const std::uint64_t first = describe_tile<128>(shared_address(tile.bytes));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int* sums = halves[half].values;
      // The first step overwrites them.
#pragma unroll
      for (int& sum : halves[half].values) asm volatile("" : "=r"(sum));
      begin_products();
#pragma unroll
      for (int step = 0; step < strip->kSteps; ++step) {
        const uint4& a = strip[half].weights[step];
        const std::uint64_t b = first + tile.index(0, step * strip->kDepthOfStep) / 16;
        const unsigned places = Form::kSparse ? strip[half].places[step] : 0;
        if constexpr (kTilePositions<kChannels> == 32 && Form::kSparse)
          NVC_WGMMA_32(".sp", "k64", ", %21, 0");
        if constexpr (kTilePositions<kChannels> == 32 && !Form::kSparse) NVC_WGMMA_32("", "k32", "");
        if constexpr (kTilePositions<kChannels> == 64 && Form::kSparse)
          NVC_WGMMA_64(".sp", "k64", ", %37, 0");
        if constexpr (kTilePositions<kChannels> == 64 && !Form::kSparse) NVC_WGMMA_64("", "k32", "");
      }
      commit_products();
    }
  }
};

}  // namespace nvc::cuda
