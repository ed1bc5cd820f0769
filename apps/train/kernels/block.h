// The parts of a block between its matrix products, forwards and backwards.
#pragma once

#include "apps/train/kernels/grid.h"

namespace nvc::train {

constexpr int kTaps = 9;
constexpr int kWidestBlock = 256;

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

// A thread filters four channels of a strip that runs down the picture, so it loads few values twice.
class FilterStrip {
 public:
  static constexpr int kWidth = 2;

  static NVC_INLINE Grid all_of(const Grid& grid) {
    return {nullptr, grid.pictures, ceil_div(grid.height, kStrip), ceil_div(grid.width, kWidth)};
  }

  NVC_INLINE FilterStrip(const Grid& grid, int index)
      : number(index / grid.quads()), channel(index % grid.quads() * 4), grid_(grid) {}

  // Calls visit(row, exists, neighbour) for each position, and for some past the picture's edge.
  // neighbour(tap) gives the nine around it, column by column.
  template <class Visit>
  NVC_INLINE void walk(const Visit& visit) const {
    constexpr int kLines = 2;  // whose loads are in flight together
    const Place strip = all_of(grid_).place(number);
    const int left = strip.x * kWidth;
    Quad window[kLines + 2][kWidth + 2];
    const auto slide_to = [&](int y) {
      NVC_UNROLL
      for (int i = 0; i < kLines * (kWidth + 2); ++i) {
        const int line = i / (kWidth + 2);
        const int column = i % (kWidth + 2);
        const Place at{strip.picture, y + 1 + line, left - 1 + column};
        window[line][column] = window[kLines + line][column];
        window[kLines + line][column] = grid_.read(grid_.row(at), channel, grid_.contains(at));
      }
    };
    slide_to(strip.y * kStrip - kLines);
    for (int y = strip.y * kStrip; y < minimum((strip.y + 1) * kStrip, grid_.height); y += kLines) {
      slide_to(y);
      NVC_UNROLL
      for (int i = 0; i < kLines * kWidth; ++i) {
        const Place at{strip.picture, y + i / kWidth, left + i % kWidth};
        visit(grid_.row(at), grid_.contains(at),
              [&](int tap) { return window[i / kWidth + tap % 3][i % kWidth + tap / 3]; });
      }
    }
  }

  NVC_INLINE void load_taps(const float* from, Quad (&taps)[kTaps]) const {
    NVC_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = load_quad(from + tap * grid_.channels + channel);
  }

  int number;
  int channel;

 private:
  Grid grid_;
};

// The depthwise filter. Its grids have one element type.
struct Filter {
  Grid input;
  const float* taps;
  Grid filtered;

  [[nodiscard]] int count() const { return FilterStrip::all_of(input).rows() * input.quads(); }
  NVC_INLINE void operator()(int index) const {
    with_element(input.element, [&](auto element) {
      const FilterStrip strip(input.known_as(element), index);
      Quad own[kTaps];
      strip.load_taps(taps, own);
      strip.walk([&](int row, bool exists, const auto& neighbour) {
        Quad sum;
        NVC_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) sum.add_product(neighbour(tap), own[tap]);
        if (exists) filtered.known_as(element).store(row, strip.channel, sum);
      });
    });
  }
};

// If the input came from a bias and a ReLU, it goes back through those too. Otherwise it adds the gradient of
// the block's shortcut. The input and the gradients have one element type.
template <bool kRectified>
struct FilterBackward {
  Grid input;
  const float* taps;
  Grid filtered_gradient;
  Grid output_gradient;
  Grid input_gradient;
  Grid tap_sums;  // for each FilterStrip, a row of all taps and then any bias

  [[nodiscard]] int count() const { return tap_sums.rows() * input.quads(); }
  NVC_INLINE void operator()(int index) const {
    with_element(input.element, [&](auto element) {
      Grid readers = input.known_as(element);
      readers.data = filtered_gradient.data;
      const FilterStrip strip(readers, index);
      Quad own[kTaps];
      strip.load_taps(taps, own);
      Quad sums[kTaps + 1];
      strip.walk([&](int row, bool exists, const auto& reader) {
        // A GPU has too few registers left to load far ahead.
        input.known_as(element).prefetch(row + 2 * input.width, strip.channel);
        readers.prefetch(row + 3 * input.width, strip.channel);
        const Quad value = input.known_as(element).read(row, strip.channel, exists);
        Quad total = output_gradient.known_as(element).read(row, strip.channel, !kRectified && exists);
        NVC_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) {
          total.add_product(reader(kTaps - 1 - tap), own[tap]);
          sums[tap].add_product(reader(kTaps - 1 - tap), value);
        }
        for (int i = 0; kRectified && i < 4; ++i) sums[kTaps][i] += total[i] = value[i] > 0 ? total[i] : 0;
        if (exists) input_gradient.known_as(element).store(row, strip.channel, total);
      });
      NVC_UNROLL
      for (int tap = 0; tap < kTaps + (kRectified ? 1 : 0); ++tap)
        tap_sums.known_as(Element::kFloat)
            .store(strip.number, tap * input.channels + strip.channel, sums[tap]);
    });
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
