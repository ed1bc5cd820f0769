// What the trainer's kernels are written in. A kernel is a struct with count() and a call operator that the
// host and the GPU share. It takes an index, and also a Team if several threads work on each index.
#pragma once

#include <cmath>
#include <type_traits>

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

// Two bf16 values in a word.
NVC_INLINE float low_of(std::uint32_t pair) { return reinterpret_bits<float>(pair << 16U); }
NVC_INLINE float high_of(std::uint32_t pair) { return reinterpret_bits<float>(pair & 0xFFFF0000); }
NVC_INLINE std::uint32_t pair_of(float low, float high) {
#ifdef __CUDA_ARCH__
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return to_bf16(low) | std::uint32_t{to_bf16(high)} << 16U;
#endif
}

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

  [[nodiscard]] NVC_INLINE Quad load(int row, int channel) const {
    const std::ptrdiff_t at = row_offset(row, channels) + channel;
    if (element == Element::kFloat) return load_quad(static_cast<const float*>(data) + at);
    return widen(*reinterpret_cast<const Halves*>(static_cast<const Bf16*>(data) + at));
  }
  // Of a grid that the kernel does not write, so that a GPU can load ahead of its stores. Gives zeros for a
  // row that does not exist.
  [[nodiscard]] NVC_INLINE Quad read(int row, int channel, bool exists = true) const {
#ifdef __CUDA_ARCH__
    const std::ptrdiff_t at = row_offset(row, channels) + channel;
    if (element == Element::kFloat) {
      const auto* from = reinterpret_cast<const float4*>(static_cast<const float*>(data) + at);
      const float4 four = exists ? __ldg(from) : float4{};
      return {{four.x, four.y, four.z, four.w}};
    }
    const auto* from = reinterpret_cast<const uint2*>(static_cast<const Bf16*>(data) + at);
    const uint2 words = exists ? __ldg(from) : uint2{};
    return widen({words.x, words.y});
#else
    return exists ? load(row, channel) : Quad{};
#endif
  }
  NVC_INLINE void prefetch([[maybe_unused]] int row, [[maybe_unused]] int channel) const {
#ifdef __CUDA_ARCH__
    const std::ptrdiff_t at = row_offset(minimum(row, rows() - 1), channels) + channel;
    asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const char*>(data) +
                                                  at * (element == Element::kFloat ? 4 : 2)));
#endif
  }
  NVC_INLINE void store(int row, int channel, const Quad& quad) const {
    const std::ptrdiff_t at = row_offset(row, channels) + channel;
    if (element == Element::kFloat) {
      store_quad(static_cast<float*>(data) + at, quad);
    } else {
      *reinterpret_cast<Halves*>(static_cast<Bf16*>(data) + at) = {pair_of(quad[0], quad[1]),
                                                                   pair_of(quad[2], quad[3])};
    }
  }

 private:
  struct alignas(8) Halves {
    std::uint32_t low;
    std::uint32_t high;
  };

  static NVC_INLINE Quad widen(const Halves& halves) {
    return {{low_of(halves.low), high_of(halves.low), low_of(halves.high), high_of(halves.high)}};
  }
};

// Calls body(element) with a constant, so that the loads in it need not branch.
template <class Body>
NVC_INLINE void with_element(Element element, const Body& body) {
  if (element == Element::kFloat) {
    body(std::integral_constant<Element, Element::kFloat>());
  } else {
    body(std::integral_constant<Element, Element::kBf16>());
  }
}

NVC_INLINE float sign_of(float x) {
  return static_cast<float>(static_cast<int>(x > 0) - static_cast<int>(x < 0));
}

// Sums over positions are made in strips of this many rows, which SumRows then adds up. So their order is
// fixed, and a run can be repeated.
constexpr int kStrip = 16;

// Each row of `sums` takes up to kTerms rows of `terms`. Both are floats.
struct SumRows {
  static constexpr int kTerms = 64;
  Grid terms;
  Grid sums;

  [[nodiscard]] int count() const { return sums.rows() * sums.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int c = index % sums.quads() * 4;
    Quad sum;
    for (int first = index / sums.quads(); first < terms.rows(); first += kStrip * sums.rows()) {
      NVC_UNROLL
      for (int i = 0; i < kStrip; ++i) {
        const int row = first + i * sums.rows();
        sum += terms.known_as(Element::kFloat).read(row, c, row < terms.rows());
      }
    }
    sums.store(index / sums.quads(), c, sum);
  }
};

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

// A value's way through int8 and back.
class RowRounder {
 public:
  NVC_INLINE explicit RowRounder(float peak)
      : scale_(RowQuantiser(peak).scale()), inverse_(RowQuantiser(peak).inverse()) {}
  NVC_INLINE float operator()(float x) const {
    return (Math<float>::fma(x, inverse_, kRoundingBias) - kRoundingBias) * scale_;
  }

 private:
  float scale_;
  float inverse_;
};

// Rounds a row to int8. value(c) gives its channels from c on, and store(c, quad) takes them.
template <int kMostChannels = kMaxChannels, class Value, class Store>
NVC_INLINE void round_row(const Team& team, int channels, const Value& value, const Store& store) {
  constexpr int kTurns = kMostChannels / 4 / Team::kLanes;
  Quad quads[kTurns];
  NVC_UNROLL
  for (int turn = 0; turn < kTurns; ++turn) {
    if (team.channel(turn) < channels) quads[turn] = value(team.channel(turn));
  }
  float peak = 0;
  NVC_UNROLL
  for (int turn = 0; turn < kTurns && team.channel(turn) < channels; ++turn) {
    for (const float x : quads[turn].values) peak = Math<float>::max(peak, Math<float>::abs(x));
  }
  const RowRounder round(team.reduce(peak, [](float a, float b) { return Math<float>::max(a, b); }));
  NVC_UNROLL
  for (int turn = 0; turn < kTurns && team.channel(turn) < channels; ++turn) {
    for (float& x : quads[turn].values) x = round(x);
    store(team.channel(turn), quads[turn]);
  }
}

// From 0 up to 1.
NVC_INLINE float uniform_at(std::uint32_t seed, std::uint32_t index) {
  return static_cast<float>(scramble(seed, index) >> 8U) * 0x1p-24F;
}

}  // namespace nvc::train
