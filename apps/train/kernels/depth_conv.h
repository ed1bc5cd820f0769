// The parts of a hard DepthConv that a plain block lacks, forwards and backwards.
#pragma once

#include "apps/train/kernels/block.h"

namespace nvc::train {

// Rounds rows to int8. An addend is first added to them, in place.
struct RoundRows {
  Grid rows;
  Grid addend;
  Grid rounded;

  [[nodiscard]] int count() const { return rows.rows(); }
  NVC_INLINE void operator()(int row, const Team& team) const {
    const auto value = [&](int c) {
      Quad quad = rows.load(row, c);
      if (addend.data != nullptr) rows.store(row, c, quad += addend.load(row, c));
      return quad;
    };
    round_row<kWidestBlock>(team, rows.channels, value,
                            [&](int c, const Quad& quad) { rounded.store(row, c, quad); });
  }
};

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
    // A few rows at a time: a load cannot pass the store before it.
    for (int first = strip * kStrip; first < minimum((strip + 1) * kStrip, product.rows()); first += kSpan) {
      Quad quads[kSpan];
      NVC_UNROLL
      for (int row = 0; row < kSpan; ++row) {
        const Quad x = product.load(minimum(first + row, product.rows() - 1), c) += offset;
        quads[row] = hidden_gradient.load(minimum(first + row, product.rows() - 1), hidden);
        for (int i = 0; i < 4; ++i) quads[row][i] *= x[i] >= 0.5F ? 1 : (x[i] > -0.5F ? 2 * x[i] + 0.5F : 0);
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

}  // namespace nvc::train
