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

template <int kVectors>
NVC_INLINE void load_each(const float* from, Floats (&vectors)[kVectors]) {
  for (int v = 0; v < kVectors; ++v) vectors[v] = load_floats(from + row_offset(v, kFloatLanes));
}

template <int kVectors>
NVC_INLINE void load_each(const Bf16* from, Floats (&vectors)[kVectors]) {
  for (int v = 0; v < kVectors; ++v) vectors[v] = load_bf16(from + row_offset(v, kFloatLanes));
}

// A source has load(row, channel, vectors), and a sink has store(row, channel, vectors).
struct TileRows {
  float* values;
  int channels;

  [[nodiscard]] NVC_INLINE float* at(int row, int channel) const {
    return values + row_offset(row, channels) + channel;
  }
  template <int kVectors>
  NVC_INLINE void load(int row, int channel, Floats (&vectors)[kVectors]) const {
    load_each(at(row, channel), vectors);
  }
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
  template <int kVectors>
  NVC_INLINE void load(int row, int channel, Floats (&vectors)[kVectors]) const {
    const std::ptrdiff_t at = first_ + row * pitch_ + channel;
    tensor_.element == Element::kFloat ? load_each(tensor_.floats() + at, vectors)
                                       : load_each(tensor_.halves() + at, vectors);
  }
  template <int kVectors>
  NVC_INLINE void store(int row, int channel, const Floats (&vectors)[kVectors]) const {
    const std::ptrdiff_t at = first_ + row * pitch_ + channel;
    Floats limited[kVectors];
    for (int v = 0; v < kVectors; ++v) limited[v] = limit_magnitude(vectors[v], kActivationLimit);
    if (tensor_.element == Element::kFloat) {
      for (int v = 0; v < kVectors; ++v) store_vector(tensor_.floats() + at + v * kFloatLanes, limited[v]);
    } else {
      for (int v = 0; v < kVectors; v += 2)
        store_bf16(tensor_.halves() + at + v * kFloatLanes, limited[v], limited[v + 1]);
    }
  }

 private:
  TensorView tensor_;
  std::ptrdiff_t first_;
  std::ptrdiff_t pitch_;
};

}  // namespace nvc::NVC_ISA
