// Activations on a device: a grid of positions, channels last.
#pragma once

#include "kernels/gemm/arithmetic.h"

namespace nvc {

enum class Element : std::uint8_t { kBf16, kFloat };

// Channel counts are multiples of this.
constexpr int kChannelAlignment = 32;

NVC_INLINE constexpr int element_bytes(Element element) { return element == Element::kBf16 ? 2 : 4; }

// A position's place in its 2x2 block, in raster order.
NVC_INLINE constexpr int phase_of(int x, int y) { return 2 * (y & 1) + (x & 1); }

struct TensorView {
  void* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 0;
  Element element = Element::kBf16;

  [[nodiscard]] NVC_INLINE int positions() const { return width * height; }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t size() const { return row_offset(positions(), channels); }
  [[nodiscard]] NVC_INLINE bool contains(int x, int y) const {
    return x >= 0 && x < width && y >= 0 && y < height;
  }
  // The index of a position's first channel.
  [[nodiscard]] NVC_INLINE std::ptrdiff_t index(int x, int y) const {
    return row_offset(y * width + x, channels);
  }
  [[nodiscard]] NVC_INLINE float* floats() const { return static_cast<float*>(data); }
  [[nodiscard]] NVC_INLINE Bf16* halves() const { return static_cast<Bf16*>(data); }

  [[nodiscard]] NVC_INLINE float load(std::ptrdiff_t at) const {
    return element == Element::kFloat ? floats()[at] : from_bf16(halves()[at]);
  }
  NVC_INLINE void store(std::ptrdiff_t at, float value) const {
    if (element == Element::kFloat) {
      floats()[at] = value;
    } else {
      halves()[at] = to_bf16(value);
    }
  }
};

}  // namespace nvc
