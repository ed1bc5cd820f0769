// Random numbers that any thread can compute by itself.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

NVC_INLINE std::uint32_t scramble(std::uint32_t seed, std::uint32_t index) {
  std::uint32_t bits = seed + index * 0x9E3779B9U;
  bits = (bits ^ bits >> 16U) * 0x7FEB352DU;
  bits = (bits ^ bits >> 15U) * 0x846CA68BU;
  return bits ^ bits >> 16U;
}

}  // namespace nvc
