// A warp's share of an int8 product: a strip of 32 rows of a matrix, times quantised positions in shared
// memory.
//
// The weights are the tensor cores' first operand, because only that one may be sparse. They go from global
// memory straight into registers, in two halves of 16 rows. The packing orders the rows so that lane l ends
// up with the four consecutive outputs from 4 * (l / 4), at two positions of every eight.
#pragma once

#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/gemm/kernels.h"

namespace nvc::cuda {

constexpr int kStripRows = 32;
constexpr int kStepDepth = 32;
constexpr int kMinSparseDepth = 128;

// A strip is a row of steps, each with 16 bytes for every half and lane. A sparse strip holds the kept
// weights like a strip of half the depth, and then a word of their places for every step, half and lane.
NVC_INLINE constexpr int fragment_index(int step, int half) { return (2 * step + half) * kWarp; }

__device__ __forceinline__ const uint4* strip_at(const MatrixView& matrix, int first_row, int depth) {
  return static_cast<const uint4*>(matrix.weights) + first_row * (depth / 16);
}

__device__ __forceinline__ int own_channel_in_strip() { return threadIdx.x % kWarp / 4 * 4; }

// Where among the warp's positions this lane's `slot`th lies.
__device__ __forceinline__ int own_position(int slot) {
  return slot / 2 * 8 + threadIdx.x % 4 * 2 + slot % 2;
}

// One half's sums, for kSlots positions in each lane.
template <int kSlots>
struct HalfSums {
  int values[2 * kSlots];

  [[nodiscard]] __device__ __forceinline__ float at(int slot, int row) const {
    return static_cast<float>(values[slot / 2 * 4 + 2 * row + slot % 2]);
  }
};

// One step's values of 16 positions, as the second operands of two products.
struct PositionFragments {
  uint2 eights[2];

  // Each lane points at the 16 bytes from byte() of position().
  __device__ __forceinline__ explicit PositionFragments(const void* shared_bytes) {
    unsigned words[4];
    load_matrices(words, shared_bytes);
    eights[0] = {words[0], words[1]};
    eights[1] = {words[2], words[3]};
  }
  static __device__ __forceinline__ int position() { return threadIdx.x % kWarp / 16 * 8 + threadIdx.x % 8; }
  static __device__ __forceinline__ int byte() { return threadIdx.x / 8 % 2 * 16; }
};

}  // namespace nvc::cuda
