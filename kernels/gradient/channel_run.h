// Eight neighbouring channels, which a GPU's thread moves in one instruction.
#pragma once

#include "kernels/gemm/tensor_view.h"
#include "kernels/picture/view.h"

namespace nvc {

constexpr int kRunChannels = 8;

struct alignas(16) ChannelRun {
  float values[kRunChannels] = {};

  NVC_INLINE float& operator[](int i) { return values[i]; }
  NVC_INLINE float operator[](int i) const { return values[i]; }

  template <class Function>
  static NVC_INLINE ChannelRun of(const Function& function) {
    ChannelRun run;
    NVC_UNROLL
    for (int i = 0; i < kRunChannels; ++i) run[i] = function(i);
    return run;
  }
  NVC_INLINE ChannelRun operator*(const ChannelRun& other) const {
    return of([&](int i) { return values[i] * other[i]; });
  }

  static NVC_INLINE ChannelRun load(const float* from) { return *reinterpret_cast<const ChannelRun*>(from); }
  static NVC_INLINE ChannelRun load(const Bf16* from) {
    const Halves halves = *reinterpret_cast<const Halves*>(from);
    return of([&](int i) { return from_bf16(halves.values[i]); });
  }
  static NVC_INLINE void store(float* to, const ChannelRun& run) { *reinterpret_cast<ChannelRun*>(to) = run; }
  // Clamps, as every layer does.
  static NVC_INLINE void store(Bf16* to, const ChannelRun& run) {
    Halves halves;
    for (int i = 0; i < kRunChannels; ++i) halves.values[i] = to_bf16(limit_activation(run[i]));
    *reinterpret_cast<Halves*>(to) = halves;
  }

 private:
  struct alignas(16) Halves {
    Bf16 values[kRunChannels];
  };
};

template <>
struct Math<ChannelRun> {
  using Run = ChannelRun;

  static NVC_INLINE Run splat(float value) {
    return Run::of([&](int /*i*/) { return value; });
  }
  static NVC_INLINE Run fma(const Run& a, const Run& b, const Run& c) {
    return Run::of([&](int i) { return Math<float>::fma(a[i], b[i], c[i]); });
  }
  static NVC_INLINE Run abs(const Run& x) {
    return Run::of([&](int i) { return Math<float>::abs(x[i]); });
  }
  static NVC_INLINE Run max(const Run& a, const Run& b) {
    return Run::of([&](int i) { return Math<float>::max(a[i], b[i]); });
  }
  static NVC_INLINE Run saturate(const Run& x) {
    return Run::of([&](int i) { return Math<float>::saturate(x[i]); });
  }
};

// A kernel over a tensor takes one run at a time.
NVC_INLINE CellGrid run_grid(const TensorView& tensor) {
  return {tensor.width * (tensor.channels / kRunChannels), tensor.height};
}

struct RunPlace {
  int x;
  int channel;
  std::ptrdiff_t index;

  NVC_INLINE RunPlace(const TensorView& tensor, int run, int y)
      : x(run * kRunChannels / tensor.channels),
        channel(run * kRunChannels - x * tensor.channels),
        index(tensor.index(x, y) + channel) {}
};

}  // namespace nvc
