// What comes before and after a linear layer's matrix product, forwards and backwards.
#pragma once

#include "apps/train/kernels/grid.h"

namespace nvc::train {

// The order of a product's rows: phase by phase, so that each phase meets its own weights. On a grid of odd
// size, some rows lie outside it and hold zeros.
struct ProductRows {
  int side = 1;  // 2 with four phases
  Grid phase;    // without data
  int height = 0;
  int width = 0;
  bool interleaved = false;  // the four phases of a parent lie together instead, as one product makes them

  ProductRows(const Grid& output, int phases)
      : side(phases == 1 ? 1 : 2),
        phase{nullptr, output.pictures, ceil_div(output.height, side), ceil_div(output.width, side)},
        height(output.height),
        width(output.width) {}

  [[nodiscard]] NVC_INLINE int count() const { return side * side * phase.rows(); }
  [[nodiscard]] NVC_INLINE int phase_at(const Place& at) const {
    return side == 1 ? 0 : phase_of(at.x, at.y);
  }
  [[nodiscard]] NVC_INLINE bool contains(const Place& at) const { return at.x < width && at.y < height; }
  [[nodiscard]] NVC_INLINE int row(const Place& at) const {
    const int parent = phase.row({at.picture, at.y >> (side - 1), at.x >> (side - 1)});
    return interleaved ? 4 * parent + phase_at(at) : phase_at(at) * phase.rows() + parent;
  }
  // Always counts phase by phase.
  [[nodiscard]] NVC_INLINE Place place(int row) const {
    const Place at = phase.place(row);
    if (side == 1) return at;
    const int number = at.picture / phase.pictures;
    return {at.picture - number * phase.pictures, 2 * at.y + number / 2, 2 * at.x + number % 2};
  }
};

struct GatheredInput {
  Grid tensor;
  Sampling sampling = Sampling::kSame;
  bool absolute = false;
  int first_column = 0;

  [[nodiscard]] NVC_INLINE Place read_by(const Place& at) const {
    if (sampling == Sampling::kSame) return at;
    if (sampling == Sampling::kParent) return {at.picture, at.y / 2, at.x / 2};
    const int child = static_cast<int>(sampling);
    return {at.picture, 2 * at.y + child / 2, 2 * at.x + child % 2};
  }
};

// Lays a layer's inputs side by side.
struct Gather {
  ProductRows rows;
  Grid operand;
  bool rounds = true;
  int input_count = 0;
  GatheredInput inputs[kMaxLinearInputs] = {};

  [[nodiscard]] int count() const { return rows.count() * input_count; }
  NVC_INLINE void operator()(int index, const Team& team) const {
    const int row = index / input_count;
    const GatheredInput& input = inputs[index % input_count];
    const Place output = rows.place(row);
    const Place from = input.read_by(output);
    const bool exists = rows.contains(output) && input.tensor.contains(from);
    const auto value = [&](int c) {
      Quad quad = exists ? input.tensor.load(input.tensor.row(from), c) : Quad{};
      for (float& x : quad.values) x = input.absolute ? Math<float>::abs(x) : x;
      return quad;
    };
    const auto store = [&](int c, const Quad& quad) { operand.store(row, input.first_column + c, quad); };
    if (rounds) {
      round_row(team, input.tensor.channels, value, store);
    } else {
      for (int c = 4 * team.lane; c < input.tensor.channels; c += 4 * Team::kLanes) store(c, value(c));
    }
  }
};

// Sets one input's gradient, or adds to it. Rounding passes gradients straight through.
struct GatherBackward {
  ProductRows rows;
  Grid operand_gradient;
  GatheredInput input;
  Grid gradient;
  bool adds = true;

  // A parent's four readers are taken together.
  [[nodiscard]] int count() const {
    return (from_parent() ? gradient.rows() : rows.count()) * gradient.quads();
  }
  [[nodiscard]] NVC_INLINE bool from_parent() const { return input.sampling == Sampling::kParent; }
  NVC_INLINE void operator()(int index) const {
    const int c = index % gradient.quads() * 4;
    int row = index / gradient.quads();
    Quad sum;
    if (from_parent()) {
      const Place at = gradient.place(row);
      for (int child = 0; child < 4; ++child) {
        const Place reader{at.picture, 2 * at.y + child / 2, 2 * at.x + child % 2};
        if (rows.contains(reader)) sum += operand_gradient.load(rows.row(reader), input.first_column + c);
      }
    } else {
      const Place reader = rows.place(row);
      if (!rows.contains(reader) || !gradient.contains(input.read_by(reader))) return;
      sum = operand_gradient.load(row, input.first_column + c);
      row = gradient.row(input.read_by(reader));
    }
    if (input.absolute) {
      const Quad value = input.tensor.load(row, c);
      for (int i = 0; i < 4; ++i) sum[i] *= sign_of(value[i]);
    }
    if (adds) sum += gradient.load(row, c);
    gradient.store(row, c, sum);
  }
};

// output = product + bias + condition + addend, of which the last three are optional.
struct Finish {
  ProductRows rows;
  Grid product;
  Grid output;
  Grid addend;
  const float* bias = nullptr;
  Grid conditions;  // a row for each picture

  [[nodiscard]] int count() const { return output.rows() * output.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int c = index % output.quads() * 4;
    const int row = index / output.quads();
    const Place at = output.place(row);
    Quad sum = product.load(rows.row(at), c);
    if (addend.data != nullptr) sum += addend.load(row, c);
    if (bias != nullptr) sum += load_quad(bias + rows.phase_at(at) * output.channels + c);
    if (conditions.data != nullptr) sum += conditions.load(at.picture, c);
    for (float& x : sum.values) x = limit_activation(x);
    output.store(row, c, sum);
  }
};

struct FinishBackward {
  ProductRows rows;
  Grid output_gradient;
  Grid product_gradient;  // optional
  Grid sums;              // [strip][picture][phase]

  [[nodiscard]] int count() const { return sums.rows() * sums.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int c = index % sums.quads() * 4;
    const auto [strip, picture, phase] = sums.place(index / sums.quads());
    Place parent{picture, strip * kStrip / rows.phase.width, strip * kStrip % rows.phase.width};
    Quad sum;
    with_element(output_gradient.element, [&, phase = phase](auto element) {
      Place places[kStrip];
      Quad quads[kStrip];
      NVC_UNROLL
      for (int i = 0; i < kStrip; ++i) {
        const Place at =
            places[i] = {parent.picture, rows.side * parent.y + phase / 2, rows.side * parent.x + phase % 2};
        sum += quads[i] =
            output_gradient.known_as(element).read(output_gradient.row(at), c, rows.contains(at));
        if (++parent.x == rows.phase.width) parent = {parent.picture, parent.y + 1, 0};
      }
      if (product_gradient.data == nullptr) return;
      NVC_UNROLL
      for (int i = 0; i < kStrip; ++i) {
        if (places[i].y < rows.side * rows.phase.height)
          product_gradient.store(rows.row(places[i]), c, quads[i]);
      }
    });
    sums.store(index / sums.quads(), c, sum);
  }
};

}  // namespace nvc::train
