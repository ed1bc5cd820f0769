// What the trainer's kernels are written in. A kernel is a struct with count() and a call operator that the
// host and the GPU share. It takes an index, and also a Team if several threads work on each index.
#pragma once

#include <cmath>

#include "kernels/gemm/kernels.h"
#include "kernels/runtime/scramble.h"

namespace nvc::train {

// Four neighbouring channels.
struct alignas(16) Quad {
  float values[4] = {};

  NVC_INLINE float& operator[](int i) { return values[i]; }
  NVC_INLINE float operator[](int i) const { return values[i]; }
  NVC_INLINE Quad& operator+=(const Quad& other) {
    for (int i = 0; i < 4; ++i) values[i] += other[i];
    return *this;
  }
  NVC_INLINE void add_product(const Quad& a, const Quad& b) {
    for (int i = 0; i < 4; ++i) values[i] = Math<float>::fma(a[i], b[i], values[i]);
  }
};

NVC_INLINE Quad load_quad(const float* from) { return *reinterpret_cast<const Quad*>(from); }
NVC_INLINE void store_quad(float* to, const Quad& quad) { *reinterpret_cast<Quad*>(to) = quad; }

struct Place {
  int picture = 0;
  int y = 0;
  int x = 0;
};

// A batch of tensors, channels last. Each position is a row.
struct Grid {
  void* data = nullptr;
  int pictures = 1;
  int height = 1;
  int width = 1;
  int channels = 0;
  Element element = Element::kFloat;

  [[nodiscard]] NVC_INLINE int rows() const { return pictures * height * width; }
  [[nodiscard]] NVC_INLINE int quads() const { return channels / 4; }
  [[nodiscard]] NVC_INLINE bool contains(const Place& at) const {
    return at.x >= 0 && at.x < width && at.y >= 0 && at.y < height;
  }
  [[nodiscard]] NVC_INLINE int row(const Place& at) const {
    return (at.picture * height + at.y) * width + at.x;
  }
  [[nodiscard]] NVC_INLINE Place place(int row) const {
    return {row / width / height, row / width % height, row % width};
  }

  // Tells the compiler its element, so that loads do not branch.
  [[nodiscard]] NVC_INLINE Grid known_as(Element known) const {
    return {data, pictures, height, width, channels, known};
  }
  // One position for each `length` of a line.
  [[nodiscard]] NVC_INLINE Grid spans(int length) const {
    return {nullptr, pictures, height, ceil_div(width, length)};
  }

  [[nodiscard]] NVC_INLINE Quad load(int row, int channel) const {
    const std::ptrdiff_t at = row_offset(row, channels) + channel;
    if (element == Element::kFloat) return load_quad(static_cast<const float*>(data) + at);
    const Halves halves = *reinterpret_cast<const Halves*>(static_cast<const Bf16*>(data) + at);
    return {{reinterpret_bits<float>(halves.low << 16U), reinterpret_bits<float>(halves.low & kUpper),
             reinterpret_bits<float>(halves.high << 16U), reinterpret_bits<float>(halves.high & kUpper)}};
  }
  NVC_INLINE void store(int row, int channel, const Quad& quad) const {
    const std::ptrdiff_t at = row_offset(row, channels) + channel;
    if (element == Element::kFloat) {
      store_quad(static_cast<float*>(data) + at, quad);
    } else {
      *reinterpret_cast<Halves*>(static_cast<Bf16*>(data) + at) = {pack(quad[0], quad[1]),
                                                                   pack(quad[2], quad[3])};
    }
  }

 private:
  struct alignas(8) Halves {
    std::uint32_t low;
    std::uint32_t high;
  };
  static constexpr std::uint32_t kUpper = 0xFFFF0000;

  static NVC_INLINE std::uint32_t pack(float low, float high) {
#ifdef __CUDA_ARCH__
    std::uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return to_bf16(low) | std::uint32_t{to_bf16(high)} << 16U;
#endif
  }
};

NVC_INLINE float sign_of(float x) {
  return static_cast<float>(static_cast<int>(x > 0) - static_cast<int>(x < 0));
}

// Sums over positions are made in strips of this many rows, which libtorch then adds up.
constexpr int kStrip = 16;

constexpr int kGpuTeamLanes = 16;

// The threads that share a row: half a warp, or one on the host.
struct Team {
#ifdef __CUDA_ARCH__
  static constexpr int kLanes = kGpuTeamLanes;
#else
  static constexpr int kLanes = 1;
#endif
  int lane = 0;
  unsigned members = 0;

  // The first of the four channels that this thread takes in each turn.
  [[nodiscard]] NVC_INLINE int channel(int turn) const { return 4 * (turn * kLanes + lane); }

  template <class Combine>
  [[nodiscard]] NVC_INLINE float reduce(float value, [[maybe_unused]] const Combine& combine) const {
#ifdef __CUDA_ARCH__
    for (int step = kLanes / 2; step > 0; step /= 2)
      value = combine(value, __shfl_xor_sync(members, value, step));
#endif
    return value;
  }
  [[nodiscard]] NVC_INLINE float sum(float value) const {
    return reduce(value, [](float a, float b) { return a + b; });
  }
};

// Sends `kRows` rows through int8 and back. values(c, quads) gives each one's channels from c on, and
// store(row, c, quad) takes them.
template <int kMostChannels, int kRows, class Values, class Store>
NVC_INLINE void round_rows(const Team& team, int channels, const Values& values, const Store& store) {
  constexpr int kTurns = kMostChannels / 4 / Team::kLanes;
  Quad quads[kTurns][kRows];
  NVC_UNROLL
  for (int turn = 0; turn < kTurns; ++turn) {
    if (team.channel(turn) < channels) values(team.channel(turn), quads[turn]);
  }
  NVC_UNROLL
  for (int row = 0; row < kRows; ++row) {
    float peak = 0;
    NVC_UNROLL
    for (int turn = 0; turn < kTurns && team.channel(turn) < channels; ++turn) {
      for (const float x : quads[turn][row].values) peak = Math<float>::max(peak, Math<float>::abs(x));
    }
    const RowQuantiser quantiser(team.reduce(peak, [](float a, float b) { return Math<float>::max(a, b); }));
    const float inverse = quantiser.inverse();
    NVC_UNROLL
    for (int turn = 0; turn < kTurns && team.channel(turn) < channels; ++turn) {
      for (float& x : quads[turn][row].values)
        x = (Math<float>::fma(x, inverse, kRoundingBias) - kRoundingBias) * quantiser.scale();
      store(row, team.channel(turn), quads[turn][row]);
    }
  }
}

template <int kMostChannels = kMaxChannels, class Value, class Store>
NVC_INLINE void round_row(const Team& team, int channels, const Value& value, const Store& store) {
  round_rows<kMostChannels, 1>(
      team, channels, [&](int c, Quad* quads) { quads[0] = value(c); },
      [&](int /*row*/, int c, const Quad& quad) { store(c, quad); });
}

// From 0 up to 1.
NVC_INLINE float uniform_at(std::uint32_t seed, std::uint32_t index) {
  return static_cast<float>(scramble(seed, index) >> 8U) * 0x1p-24F;
}

}  // namespace nvc::train
