#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace nvc::cuda {

// Rows of bytes at any address, read as the aligned words around them. The stride is a multiple of four.
class UnalignedRows {
 public:
  __device__ __forceinline__ UnalignedRows(const std::uint8_t* first, unsigned stride)
      : words_(
            reinterpret_cast<const unsigned*>(reinterpret_cast<std::uintptr_t>(first) & ~std::uintptr_t{3})),
        words_per_row_(stride / 4),
        shift_(8 * static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(first))) {}

  [[nodiscard]] __device__ __forceinline__ unsigned four(unsigned y, int word = 0) const {
    const unsigned* const row = words_ + y * words_per_row_;
    return __funnelshift_r(__ldg(row + word), __ldg(row + word + 1), shift_);
  }
  [[nodiscard]] __device__ __forceinline__ uint2 eight(unsigned y) const { return {four(y, 0), four(y, 1)}; }

 private:
  const unsigned* words_;
  unsigned words_per_row_;
  unsigned shift_;  // modulo 32
};

}  // namespace nvc::cuda
