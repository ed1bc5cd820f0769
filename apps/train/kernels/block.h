// The parts of a block between its matrix products, forwards and backwards.
#pragma once

#include "apps/train/kernels/grid.h"

namespace nvc::train {

constexpr int kTaps = 9;
constexpr int kWidestBlock = 256;

// The depthwise filter, rounded to int8.
struct Filter {
  Grid input;
  const float* taps;
  Grid filtered;

  [[nodiscard]] int count() const { return input.rows(); }
  NVC_INLINE void operator()(int row, const Team& team) const {
    const Place at = input.place(row);
    const auto value = [&](int c) {
      Quad sum;
      NVC_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        // Selecting rather than branching lets a GPU have all nine loads in flight.
        const Place from{at.picture, at.y + tap % 3 - 1, at.x + tap / 3 - 1};
        const bool inside = input.contains(from);
        const Quad neighbour = input.load(inside ? input.row(from) : row, c);
        sum.add_product(inside ? neighbour : Quad{}, load_quad(taps + tap * input.channels + c));
      }
      return sum;
    };
    round_row<kWidestBlock>(team, input.channels, value,
                            [&](int c, const Quad& quad) { filtered.store(row, c, quad); });
  }
};

// Also passes on the gradient of the block's shortcut.
struct FilterBackward {
  Grid input;
  const float* taps;
  Grid filtered_gradient;
  Grid output_gradient;
  Grid input_gradient;
  Grid tap_sums;  // a row of all taps for each strip

  [[nodiscard]] int count() const { return tap_sums.rows() * input.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int c = index % input.quads() * 4;
    const int strip = index / input.quads();
    Quad sums[kTaps];
    for (int row = strip * kStrip; row < minimum((strip + 1) * kStrip, input.rows()); ++row) {
      const Place at = input.place(row);
      const Quad value = input.load(row, c);
      Quad total = output_gradient.load(row, c);
      NVC_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const Place reader{at.picture, at.y + 1 - tap % 3, at.x + 1 - tap / 3};
        const bool inside = input.contains(reader);
        const Quad loaded = filtered_gradient.load(inside ? input.row(reader) : row, c);
        const Quad gradient = inside ? loaded : Quad{};
        total.add_product(gradient, load_quad(taps + tap * input.channels + c));
        sums[tap].add_product(gradient, value);
      }
      input_gradient.add(row, c, total);
    }
    NVC_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) tap_sums.store(strip, tap * input.channels + c, sums[tap]);
  }
};

// Bias and hardswish, with each group rounded to int8.
struct Activate {
  Grid product;
  const float* bias;
  int groups;
  Grid hidden;

  [[nodiscard]] int count() const { return product.rows() * groups; }
  NVC_INLINE void operator()(int index, const Team& team) const {
    const int width = product.channels / groups;
    const int row = index / groups;
    const int first = index % groups * width;
    const auto value = [&](int c) {
      Quad quad = product.load(row, first + c);
      quad += load_quad(bias + first + c);
      for (float& x : quad.values) x = hardswish(x);
      return quad;
    };
    round_row<kWidestBlock>(team, width, value,
                            [&](int c, const Quad& quad) { hidden.store(row, first + c, quad); });
  }
};

// Turns the hidden layer's gradient into the product's, in place.
struct ActivateBackward {
  Grid product;
  const float* bias;
  Grid gradient;
  Grid bias_sums;  // a row for each strip

  [[nodiscard]] int count() const { return bias_sums.rows() * product.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int c = index % product.quads() * 4;
    const int strip = index / product.quads();
    const Quad offset = load_quad(bias + c);
    Quad sum;
    for (int row = strip * kStrip; row < minimum((strip + 1) * kStrip, product.rows()); ++row) {
      Quad x = product.load(row, c);
      x += offset;
      Quad quad = gradient.load(row, c);
      for (int i = 0; i < 4; ++i) {
        if (x[i] < 3) quad[i] *= x[i] > -3 ? x[i] * (1.0F / 3) + 0.5F : 0;
      }
      gradient.store(row, c, quad);
      sum += quad;
    }
    bias_sums.store(strip, c, sum);
  }
};

}  // namespace nvc::train
