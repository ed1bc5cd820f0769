// A tile is the positions that go through a layer together. These are the places that its values come from
// and go to.
#pragma once

#include "kernels/cpu/simd/vector.h"
#include "kernels/gemm/kernels.h"

namespace nvc::NVC_ISA {

#ifdef NVC_AMX
constexpr int kTileRows = 32;
#else
constexpr int kTileRows = 24;
#endif

// Rows lie as far apart as they are long, so that narrow layers use less of the cache.
struct alignas(64) FloatTile {
  float values[kTileRows * kMaxChannels];
};

// A source has load(row, channel), and a sink has store(row, channel, vectors).
struct TileRows {
  float* values;
  int channels;

  [[nodiscard]] NVC_INLINE float* at(int row, int channel) const {
    return values + row_offset(row, channels) + channel;
  }
  [[nodiscard]] NVC_INLINE Floats load(int row, int channel) const { return load_floats(at(row, channel)); }
  template <int kVectors>
  NVC_INLINE void store(int row, int channel, const Floats (&vectors)[kVectors]) const {
    for (int v = 0; v < kVectors; ++v) store_vector(at(row, channel) + v * kFloatLanes, vectors[v]);
  }
};

// Every `stride`th position of a tensor from (x, y) on. Stores clamp.
class TensorRows {
 public:
  NVC_INLINE TensorRows(const TensorView& tensor, int x, int y, int stride = 1)
      : tensor_(tensor), first_(tensor.index(x, y)), pitch_(row_offset(stride, tensor.channels)) {}

  [[nodiscard]] NVC_INLINE bool exists() const { return tensor_.data != nullptr; }
  [[nodiscard]] NVC_INLINE Floats load(int row, int channel) const {
    return load_channels(tensor_, first_ + row * pitch_ + channel);
  }
  template <int kVectors>
  NVC_INLINE void store(int row, int channel, const Floats (&vectors)[kVectors]) const {
    const std::ptrdiff_t at = first_ + row * pitch_ + channel;
    if (tensor_.element == Element::kFloat) {
      for (int v = 0; v < kVectors; ++v)
        store_vector(tensor_.floats() + at + v * kFloatLanes, limit_activation(vectors[v]));
    } else {
      for (int v = 0; v < kVectors; v += 2)
        store_bf16(tensor_.halves() + at + v * kFloatLanes, limit_activation(vectors[v]),
                   limit_activation(vectors[v + 1]));
    }
  }

 private:
  TensorView tensor_;
  std::ptrdiff_t first_;
  std::ptrdiff_t pitch_;
};

}  // namespace nvc::NVC_ISA
