// The parts of a block between its matrix products, forwards and backwards.
#pragma once

#include "apps/train/kernels/grid.h"

namespace nvc::train {

constexpr int kTaps = 9;
constexpr int kWidestBlock = 256;

// Neighbours along a line are filtered together, since they share most of their loads.
constexpr int kSpan = 4;

// What the depthwise filter reads: the grid, or if `kRectifies` the ReLU of the grid plus a bias.
template <bool kRectifies>
struct Padded {
  Grid grid;
  int channel;
  Quad bias;

  NVC_INLINE Padded(const Grid& values, int first_channel, const float* biases = nullptr)
      : grid(values), channel(first_channel) {
    if constexpr (kRectifies) bias = load_quad(biases + channel);
  }

  [[nodiscard]] NVC_INLINE Quad at(const Place& place) const {
    // Selecting rather than branching lets a GPU have many loads in flight.
    Quad quad = grid.load(grid.contains(place) ? grid.row(place) : 0, channel);
    for (int i = 0; kRectifies && i < 4; ++i) quad[i] = Math<float>::max(quad[i] + bias[i], 0);
    return grid.contains(place) ? quad : Quad{};
  }

  // Calls visit(i, tap, neighbour) for the nine neighbours of each position in the span that starts at
  // `first`.
  template <class Visit>
  NVC_INLINE void for_each_neighbour(const Place& first, const Visit& visit) const {
    NVC_UNROLL
    for (int down = 0; down < 3; ++down) {
      Quad line[kSpan + 2];
      NVC_UNROLL
      for (int i = 0; i < kSpan + 2; ++i) line[i] = at({first.picture, first.y + down - 1, first.x + i - 1});
      NVC_UNROLL
      for (int i = 0; i < 3 * kSpan; ++i) visit(i % kSpan, i / kSpan * 3 + down, line[i % kSpan + i / kSpan]);
    }
  }
};

// The depthwise filter, rounded to int8.
template <bool kRectifies>
struct Filter {
  Grid input;
  const float* taps;
  Grid filtered;
  const float* bias = nullptr;

  [[nodiscard]] int count() const { return input.spans(kSpan).rows(); }
  NVC_INLINE void operator()(int index, const Team& team) const {
    if (input.element == Element::kFloat) {
      run(index, team, Element::kFloat);
    } else {
      run(index, team, Element::kBf16);
    }
  }

 private:
  NVC_INLINE void run(int index, const Team& team, Element element) const {
    Place first = input.spans(kSpan).place(index);
    first.x *= kSpan;
    const auto values = [&](int c, Quad* sums) {
      Padded<kRectifies>(input.known_as(element), c, bias)
          .for_each_neighbour(first, [&](int i, int tap, const Quad& neighbour) {
            sums[i].add_product(neighbour, load_quad(taps + tap * input.channels + c));
          });
    };
    round_rows<kWidestBlock, kSpan>(team, input.channels, values, [&](int i, int c, const Quad& quad) {
      if (first.x + i < input.width) filtered.store(input.row(first) + i, c, quad);
    });
  }
};

// Without a ReLU it also passes on the gradient of the block's shortcut. The input and the gradients have one
// element type.
template <bool kRectifies>
struct FilterBackward {
  Grid input;
  const float* taps;
  Grid filtered_gradient;
  Grid output_gradient;
  Grid input_gradient;
  Grid tap_sums;  // for each of input.spans(kStrip), a row of all taps and then any bias
  const float* bias = nullptr;

  [[nodiscard]] int count() const { return tap_sums.rows() * input.quads(); }
  NVC_INLINE void operator()(int index) const {
    if (input_gradient.element == Element::kFloat) {
      run(index, Element::kFloat);
    } else {
      run(index, Element::kBf16);
    }
  }

 private:
  static NVC_INLINE Quad where_positive(const Quad& signs, Quad quad) {
    for (int i = 0; i < 4; ++i) quad[i] = signs[i] > 0 ? quad[i] : 0;
    return quad;
  }

  NVC_INLINE void run(int index, Element element) const {
    const int c = index % input.quads() * 4;
    const int strip = index / input.quads();
    Place first = input.spans(kStrip).place(strip);
    const int end = minimum((first.x + 1) * kStrip, input.width);
    const Padded<kRectifies> read(input.known_as(element), c, bias);
    Quad sums[kTaps + 1];
    for (first.x *= kStrip; first.x < end; first.x += kSpan) {
      Quad values[kSpan];
      Quad totals[kSpan];
      NVC_UNROLL
      for (int i = 0; i < kSpan; ++i) {
        const int row = input.row({first.picture, first.y, minimum(first.x + i, end - 1)});
        values[i] = read.at({first.picture, first.y, first.x + i});
        if constexpr (!kRectifies) totals[i] = output_gradient.known_as(element).load(row, c);
      }
      const Grid readers{filtered_gradient.data, input.pictures, input.height, input.width,
                         input.channels,         element};
      Padded<false>(readers, c).for_each_neighbour(first, [&](int i, int mirrored_tap, const Quad& gradient) {
        const int tap = kTaps - 1 - mirrored_tap;
        totals[i].add_product(gradient, load_quad(taps + tap * input.channels + c));
        sums[tap].add_product(gradient, values[i]);
      });
      NVC_UNROLL
      for (int i = 0; i < kSpan; ++i) {
        if constexpr (kRectifies) sums[kTaps] += totals[i] = where_positive(values[i], totals[i]);
        if (first.x + i < end) input_gradient.known_as(element).store(input.row(first) + i, c, totals[i]);
      }
    }
    NVC_UNROLL
    for (int tap = 0; tap < kTaps + (kRectifies ? 1 : 0); ++tap)
      tap_sums.store(strip, tap * input.channels + c, sums[tap]);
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
