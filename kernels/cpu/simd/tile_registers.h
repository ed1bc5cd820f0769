// Intel's matrix extensions. They are written as assembly, so that no further compiler flags are needed.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc::NVC_ISA::tiles {

// Four tiles of 16 x 16 sums, and the bytes of depth that one instruction takes.
constexpr int kSquare = 32;
constexpr int kDepth = 64;

inline void configure() {
  struct alignas(64) Shapes {
    std::uint8_t palette[16] = {1};
    std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Shapes kShapes;
  asm volatile("ldtilecfg %0" ::"m"(kShapes));
}

inline void release() { asm volatile("tilerelease"); }

NVC_INLINE void clear_square() {
  asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
}

// Adds kDepth columns of 32 rows of A times two strips of 16 columns, whose lines are 64 bytes apart.
NVC_INLINE void multiply_step(const std::uint8_t* a, std::ptrdiff_t pitch, const std::uint8_t* strip,
                              std::ptrdiff_t strip_distance) {
  asm volatile(
      "tileloadd (%0,%2), %%tmm4; tileloadd (%3,%5), %%tmm6; tdpbssd %%tmm6, %%tmm4, %%tmm0;"
      "tileloadd (%4,%5), %%tmm7; tdpbssd %%tmm7, %%tmm4, %%tmm1;"
      "tileloadd (%1,%2), %%tmm5; tdpbssd %%tmm6, %%tmm5, %%tmm2; tdpbssd %%tmm7, %%tmm5, %%tmm3"
      :
      : "r"(a), "r"(a + 16 * pitch), "r"(pitch), "r"(strip), "r"(strip + strip_distance),
        "r"(std::ptrdiff_t{64})
      : "memory");
}

// The same on the operands that are loaded already.
NVC_INLINE void repeat_step() {
  asm volatile(
      "tdpbssd %tmm6, %tmm4, %tmm0; tdpbssd %tmm7, %tmm4, %tmm1;"
      "tdpbssd %tmm6, %tmm5, %tmm2; tdpbssd %tmm7, %tmm5, %tmm3");
}

NVC_INLINE void store_square(void* sums, std::ptrdiff_t pitch) {
  asm volatile(
      "tilestored %%tmm0, (%0,%2); tilestored %%tmm1, 64(%0,%2);"
      "tilestored %%tmm2, (%1,%2); tilestored %%tmm3, 64(%1,%2)"
      :
      : "r"(sums), "r"(static_cast<std::uint8_t*>(sums) + 16 * pitch), "r"(pitch)
      : "memory");
}

}  // namespace nvc::NVC_ISA::tiles
