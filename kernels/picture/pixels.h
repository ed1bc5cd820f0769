// Converts between the pixel formats of host programs: planar, semi-planar or packed, and YUV or RGB.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

class Queue;

// Three of colour, then alpha.
constexpr int kPixelChannels = 4;

struct PixelView {
  struct Channel {
    std::uint8_t* data = nullptr;  // null if there is no such channel
    std::ptrdiff_t stride = 0;     // both in bytes
    int step = 0;
  };

  Channel channels[kPixelChannels];
  int bit_depth = 8;
  int spare_bits = 0;  // below a sample in its 16-bit word, as in P010
  // Of channels 1 and 2, across and down: 1 if they are subsampled, and then how many half pixels a sample
  // lies past the first pixel of its two.
  int shift[2] = {};
  int phase[2] = {};

  [[nodiscard]] NVC_INLINE int max_value() const { return (1 << bit_depth) - 1; }
  [[nodiscard]] NVC_INLINE std::uint8_t* at(int channel, int x, int y) const {
    return channels[channel].data + row_offset(y, channels[channel].stride) + x * channels[channel].step;
  }
  // Words go byte by byte, since a caller's rows need not be aligned.
  [[nodiscard]] NVC_INLINE int load(int channel, int x, int y) const {
    const std::uint8_t* const bytes = at(channel, x, y);
    return bit_depth == 8 ? bytes[0] : minimum((bytes[0] | bytes[1] << 8) >> spare_bits, max_value());
  }
  NVC_INLINE void store(int channel, int x, int y, int value) const {
    std::uint8_t* const bytes = at(channel, x, y);
    bytes[0] = static_cast<std::uint8_t>(value << spare_bits);
    if (bit_depth > 8) bytes[1] = static_cast<std::uint8_t>(value << spare_bits >> 8);
  }
};

// A tent filter along one axis, in quarters.
struct PixelTaps {
  int first;
  int count;
  int outer;  // the first's weight; a second of three has the rest less that again

  [[nodiscard]] NVC_INLINE int weight(int tap) const { return tap != 1 ? outer : 4 - (count - 1) * outer; }

  [[nodiscard]] NVC_INLINE static PixelTaps between(int from_shift, int from_phase, int to_shift,
                                                    int to_phase, int position) {
    if (from_shift == to_shift) return {position, 1, 4};
    if (to_shift > 0)
      return to_phase == 1 ? PixelTaps{2 * position, 2, 2} : PixelTaps{2 * position - 1 + to_phase / 2, 3, 1};
    const int quarters = 2 * position - from_phase;
    return {quarters >> 2, (quarters & 3) == 0 ? 1 : 2, 4 - (quarters & 3)};
  }
};

// Each output is an affine function of the inputs, once they are resampled to its grid.
struct PixelArgs {
  int width = 0;
  int height = 0;
  PixelView from;
  PixelView to;
  float weights[kPixelChannels][kPixelChannels] = {};  // [output][input]; 0 for an input that is absent
  float offsets[kPixelChannels] = {};

  [[nodiscard]] NVC_INLINE static bool is_chroma(int channel) { return channel == 1 || channel == 2; }

  [[nodiscard]] NVC_INLINE float resampled(int channel, bool to_chroma, int x, int y) const {
    const int shift_x = is_chroma(channel) ? from.shift[0] : 0;
    const int shift_y = is_chroma(channel) ? from.shift[1] : 0;
    const auto across =
        PixelTaps::between(shift_x, from.phase[0], to_chroma ? to.shift[0] : 0, to.phase[0], x);
    const auto down = PixelTaps::between(shift_y, from.phase[1], to_chroma ? to.shift[1] : 0, to.phase[1], y);
    int sum = 0;
    for (int j = 0; j < down.count; ++j) {
      const int row = clamped(down.first + j, 0, (height - 1) >> shift_y);
      for (int i = 0; i < across.count; ++i) {
        sum += down.weight(j) * across.weight(i) *
               from.load(channel, clamped(across.first + i, 0, (width - 1) >> shift_x), row);
      }
    }
    return static_cast<float>(sum) / 16;
  }

  // Writes the outputs from kFirst to kLast, which share a grid.
  template <int kFirst, int kLast>
  NVC_INLINE void mix(int x, int y) const {
    float inputs[kPixelChannels];
    NVC_UNROLL
    for (int input = 0; input < kPixelChannels; ++input) {
      bool is_used = false;
      for (int output = kFirst; output <= kLast; ++output) is_used = is_used || weights[output][input] != 0;
      inputs[input] = is_used ? resampled(input, is_chroma(kFirst), x, y) : 0;
    }
    for (int output = kFirst; output <= kLast; ++output) {
      if (to.channels[output].data == nullptr) continue;
      float value = offsets[output] + 0.5F;
      for (int input = 0; input < kPixelChannels; ++input) value += weights[output][input] * inputs[input];
      to.store(output, x, y, static_cast<int>(clamped(value, 0.0F, static_cast<float>(to.max_value()))));
    }
  }

  NVC_INLINE void compute(int x, int y) const {
    if (to.channels[3].data != nullptr) mix<3, 3>(x, y);
    if (to.shift[0] == 0) return mix<0, 2>(x, y);
    mix<0, 0>(x, y);
    if (x % 2 == 0 && (y & to.shift[1]) == 0) mix<1, 2>(x / 2, y >> to.shift[1]);
  }
};

using PixelKernel = void (*)(Queue&, const PixelArgs&);

}  // namespace nvc
