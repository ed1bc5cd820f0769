// The steps between a block's products on the way back. All tensors are bf16. `Lanes` loads and stores a
// ChannelRun or a SIMD vector.
#pragma once

#include "kernels/gradient/channel_run.h"

namespace nvc {

// 1 for all but the tiniest positive numbers, and 0 for the others.
template <class T>
NVC_INLINE T unit_step(T x) {
  return Math<T>::saturate(x * Math<T>::splat(0x1p60F));
}

// output = addend + the 3x3 filter of the input over zero padding, where `mask` is positive, and else 0.
struct BlockFilterArgs {
  TensorView input;
  TensorView output;
  const float* taps = nullptr;  // [column][row][channel]
  bool transposed = false;
  bool rectifies = false;  // the input first goes through a ReLU
  TensorView mask;         // optional
  TensorView addend;       // optional

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return run_grid(output); }
  NVC_INLINE void compute(int run, int y) const {
    const RunPlace at(output, run, y);
    compute<ChannelRun>(at.x, y, at.channel);
  }

  template <class Lanes>
  NVC_INLINE void compute(int x, int y, int channel) const {
    using M = Math<decltype(Lanes::load(taps))>;
    const std::ptrdiff_t at = output.index(x, y) + channel;
    const auto floor = M::splat(rectifies ? 0 : -kActivationLimit);
    auto sum = addend.data == nullptr ? M::splat(0) : Lanes::load(addend.halves() + at);
    NVC_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      const int column = x + tap / 3 - 1;
      const int row = y + tap % 3 - 1;
      if (!input.contains(column, row)) continue;
      sum = M::fma(M::max(Lanes::load(input.halves() + input.index(column, row) + channel), floor),
                   Lanes::load(taps + row_offset(transposed ? 8 - tap : tap, input.channels) + channel), sum);
    }
    Lanes::store(output.halves() + at,
                 mask.data == nullptr ? sum : sum * unit_step(Lanes::load(mask.halves() + at)));
  }
};

// Replaces an activation's input by its gradient. That has one or two squares, which each added to the
// hidden layer.
struct ActivationSlopeArgs {
  TensorView output;
  TensorView hidden_gradient;
  float knee = 0;  // the activation is 0 below -knee, and the identity above knee: 3 or 1/2

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return run_grid(output); }
  NVC_INLINE void compute(int run, int y) const {
    const RunPlace at(output, run, y);
    compute<ChannelRun>(at.x, y, at.channel);
  }

  template <class Lanes>
  NVC_INLINE void compute(int x, int y, int channel) const {
    Bf16* const place = output.halves() + output.index(x, y) + channel;
    using M = Math<decltype(Lanes::load(place))>;
    // The activation is x times a ramp, so its slope is the ramp plus, between the knees, x times the ramp's.
    const auto rise = Lanes::load(place) * M::splat(0.5F / knee);
    const auto ramp = M::saturate(M::fma(rise, M::splat(1), M::splat(0.5F)));
    const auto slope = M::fma(rise, unit_step(M::fma(M::abs(rise), M::splat(-1), M::splat(0.5F))), ramp);
    const int hidden = channel < hidden_gradient.channels ? channel : channel - hidden_gradient.channels;
    Lanes::store(place, slope * Lanes::load(hidden_gradient.halves() + hidden_gradient.index(x, y) + hidden));
  }
};

}  // namespace nvc
