// The steps between a compound operation's linear layers, each channel by itself.
#pragma once

#include "kernels/gemm/activations.h"
#include "kernels/gemm/tensor_view.h"

namespace nvc {

class Queue;

// output[first_channel + c] = (f(input[c]) + f(addend[c])) * steps[c], on one grid. The output is another
// tensor.
struct MixArgs {
  TensorView input;
  TensorView output;
  int first_channel = 0;
  TensorView addend;             // optional
  bool activates = false;        // f is weighted_silu() rather than the identity
  const float* steps = nullptr;  // optional
  int shift_x = 0;  // the input is read this far from the output's position, with zeros outside the grid
  int shift_y = 0;
  // If set, the input is first convolved: [row][column][channel], summed in that order onto the bias.
  const float* taps = nullptr;
  const float* bias = nullptr;

  // T is a float or a SIMD vector, and load(tensor, index) reads one.
  template <class T, class Load>
  [[nodiscard]] NVC_INLINE T value(int x, int y, int channel, const Load& load) const {
    const auto by_channel = [&](const float* values) {
      return load(TensorView{.data = const_cast<float*>(values), .element = Element::kFloat}, channel);
    };
    const auto nearby = [&](int right, int down) {
      return input.contains(x + right, y + down) ? load(input, input.index(x + right, y + down) + channel)
                                                 : Math<T>::splat(0);
    };
    T total = taps == nullptr ? nearby(shift_x, shift_y) : by_channel(bias);
    for (int tap = 0; taps != nullptr && tap < 9; ++tap)
      total = Math<T>::fma(nearby(tap % 3 - 1, tap / 3 - 1),
                           by_channel(taps + row_offset(tap, input.channels)), total);
    if (activates) total = weighted_silu(total);
    if (addend.data != nullptr) {
      const T more = load(addend, addend.index(x, y) + channel);
      total += activates ? weighted_silu(more) : more;
    }
    return limit_activation(steps == nullptr ? total : total * by_channel(steps));
  }

  NVC_INLINE void compute(int x, int y, int channel) const {
    output.store(output.index(x, y) + first_channel + channel,
                 value<float>(x, y, channel,
                              [](const TensorView& tensor, std::ptrdiff_t at) { return tensor.load(at); }));
  }
};

using MixKernel = void (*)(Queue&, const MixArgs&);

}  // namespace nvc
