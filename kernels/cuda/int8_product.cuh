// A warp's share of an int8 product: quantised positions in shared memory times 32 rows of a matrix.
//
// Weights go from global memory straight into registers. The packing orders them so that lane l ends up
// with the eight consecutive outputs from 8 * (l % 4), at positions l / 4, l / 4 + 8 and so on.
#pragma once

#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/octet.cuh"
#include "kernels/network_kernels.h"

namespace nvc::cuda {

constexpr int kStripRows = 32;
constexpr int kStepDepth = 32;
// Added to each row of a shared tile, so that ldmatrix meets no bank conflict.
constexpr int kTilePadding = 16;

NVC_INLINE constexpr std::ptrdiff_t packed_weight_index(int row, int column, int depth) {
  const int step = row / kStripRows * (depth / kStepDepth) + column / kStepDepth;
  const int fragment = row % 8 / 2;
  const int lane = (row % kStripRows / 8 * 2 + row % 2) * 4 + column % 16 / 4;
  return row_offset((2 * step + fragment / 2) * kWarp + lane, 16) + fragment % 2 * 8 + column % 32 / 16 * 4 +
         column % 4;
}

// This lane's weights for one step along the depth.
struct WeightStep {
  uint4 low;
  uint4 high;
};

__device__ __forceinline__ WeightStep load_weights(const MatrixView& matrix, int first_row, int depth,
                                                   int step) {
  const uint4* at = static_cast<const uint4*>(matrix.weights) +
                    (first_row / kStripRows * (depth / kStepDepth) + step) * 2 * kWarp + threadIdx.x % kWarp;
  return {__ldg(at), __ldg(at + kWarp)};
}

// The sums for 8 * kRows positions.
template <int kRows>
struct WarpSums {
  int fragments[kRows / 2][4][4] = {};

  // `tile` points at the warp's first position and this step's first channel.
  __device__ __forceinline__ void add(const std::int8_t* tile, int stride, const WeightStep& weights) {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int m = 0; m < kRows / 2; ++m) {
      unsigned positions[4];
      load_matrices(positions, tile + (16 * m + lane % 16) * stride + lane / 16 * 16);
      mma_int8(fragments[m][0], positions, weights.low.x, weights.low.y);
      mma_int8(fragments[m][1], positions, weights.low.z, weights.low.w);
      mma_int8(fragments[m][2], positions, weights.high.x, weights.high.y);
      mma_int8(fragments[m][3], positions, weights.high.z, weights.high.w);
    }
  }

  // `total` plus this lane's outputs at position 8 * row + lane / 4.
  __device__ __forceinline__ Octet added_to(Octet total, int row, float row_scale,
                                            const Octet& weight_scales) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int sum = fragments[row / 2][i / 2][row % 2 * 2 + i % 2];
      total[i] = add_product(total[i], static_cast<float>(sum), row_scale, weight_scales[i]);
    }
    return total;
  }
};

}  // namespace nvc::cuda
