// The parts of a hard DepthConv that a plain block lacks, forwards and backwards.
#pragma once

#include "apps/train/kernels/block.h"

namespace nvc::train {

// Written so that a GPU does not branch.
NVC_INLINE float hard_wsilu_slope(float x) {
  return Math<float>::saturate(x + 0.5F) + (Math<float>::abs(x) < 0.5F ? x : 0);
}

// Bias and activation, and the sum of each group's two squares, rounded to int8.
struct ActivatePairs {
  Grid product;
  const float* bias;
  int groups;
  Grid hidden;

  [[nodiscard]] int count() const { return product.rows() * groups; }
  NVC_INLINE void operator()(int index, const Team& team) const {
    const int width = hidden.channels / groups;
    const int row = index / groups;
    const int first = index % groups * width;
    const auto biased = [&](int c) {
      return product.load(row, 2 * first + c) += load_quad(bias + 2 * first + c);
    };
    const auto value = [&](int c) {
      const Quad other = biased(c);
      Quad quad = biased(width + c);
      for (int i = 0; i < 4; ++i) quad[i] = hard_wsilu(other[i]) + hard_wsilu(quad[i]);
      return quad;
    };
    round_row<kWidestBlock>(team, width, value,
                            [&](int c, const Quad& quad) { hidden.store(row, first + c, quad); });
  }
};

// Replaces the product by its gradient.
struct ActivatePairsBackward {
  Grid product;
  const float* bias;
  int groups;
  Grid hidden_gradient;
  Grid bias_sums;  // a row for each strip

  [[nodiscard]] int count() const { return bias_sums.rows() * product.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int c = index % product.quads() * 4;
    const int strip = index / product.quads();
    const int width = hidden_gradient.channels / groups;
    const int hidden = c / (2 * width) * width + c % width;
    const Quad offset = load_quad(bias + c);
    Quad sum;
    constexpr int kSpan = 4;  // rows at a time: a load cannot pass the store before it
    for (int first = strip * kStrip; first < minimum((strip + 1) * kStrip, product.rows()); first += kSpan) {
      Quad quads[kSpan];
      NVC_UNROLL
      for (int row = 0; row < kSpan; ++row) {
        const Quad x = product.load(minimum(first + row, product.rows() - 1), c) += offset;
        quads[row] = hidden_gradient.load(minimum(first + row, product.rows() - 1), hidden);
        for (int i = 0; i < 4; ++i) quads[row][i] *= hard_wsilu_slope(x[i]);
      }
      NVC_UNROLL
      for (int row = 0; row < kSpan; ++row) {
        if (first + row >= product.rows()) break;
        product.store(first + row, c, quads[row]);
        sum += quads[row];
      }
    }
    bias_sums.store(strip, c, sum);
  }
};

// All that follows the filter, which Hopper runs as one kernel. The grids and matrices are bf16.
struct TailWeights {
  const Bf16* mix_out;
  const Bf16* expand;
  const float* bias;
  const Bf16* project;
  int groups;
};

struct DepthConvTail {
  TailWeights weights;
  Grid input;
  Grid filtered;  // not yet rounded
  Grid u;         // the rounded input of the expansion
  Grid hidden;
  Grid output;
};

// It computes the expansion again, which costs less than storing it.
struct DepthConvTailBackward {
  TailWeights weights;
  Grid u;
  Grid output_gradient;
  Grid product_gradient;
  Grid u_gradient;  // with the shortcut's
  Grid bias_sums;   // a row for each strip
};

}  // namespace nvc::train
