// The layout of an int8 matrix, and its product with a panel of positions.
#pragma once

#include "kernels/cpu/simd/dot_product.h"
#include "kernels/cpu/simd/prefetcher.h"

namespace nvc::NVC_ISA {

// A packed matrix is strips of 16 rows: their 16 starting sums, then a line of 16 x 4 weights for each 4
// columns.
constexpr int kStripRows = 16;
constexpr int kStripLine = 64;
NVC_INLINE constexpr std::ptrdiff_t line_offset(std::ptrdiff_t column) {
  return kStripLine + column * (kStripLine / 4);
}

// Where a vector of rows has its starting sums within its strip.
NVC_INLINE constexpr int place_in_strip(int row) { return row % kStripRows * 4; }

#ifdef NVC_PAIRED_PRODUCT
// A pair of weights cannot saturate if its sum lies within this: 255 x 128 fits 16 bits.
constexpr int kPairLimit = 128;

// A vector of weights with a larger pair gives up the first of each pair, which take a step of their own.
// That is half the vectors of a trained 8-bit matrix, and none of one within 64.
struct Spill {
  std::int32_t column;  // -1 ends a list
  std::int8_t weights[sizeof(Ints)];
};

// After its lines, a strip has a list of spills for each vector of rows.
NVC_INLINE constexpr std::ptrdiff_t spills_offset(int vector, int depth) {
  return line_offset(depth) + vector * round_up(row_offset(depth / 4 + 1, sizeof(Spill)), line_offset(0));
}
NVC_INLINE constexpr std::ptrdiff_t strip_bytes(int depth) {
  return spills_offset(kStripRows / kFloatLanes, depth);
}
#else
NVC_INLINE constexpr std::ptrdiff_t strip_bytes(int depth) { return line_offset(depth); }
#endif

NVC_INLINE constexpr std::ptrdiff_t strip_offset(int row, int depth) {
  return row / kStripRows * strip_bytes(depth);
}

// Completes the vector of rows from `row` on, once its weights are in their lines.
inline void seal_rows(std::uint8_t* strips, int row, int depth) {
  std::uint8_t* const strip = strips + strip_offset(row, depth);
  const Ints offsets = Ints{} + static_cast<std::int32_t>(0x01010101U * kActivationOffset);
  Ints sums{};
#ifdef NVC_PAIRED_PRODUCT
  auto* spill = reinterpret_cast<Spill*>(strip + spills_offset(row % kStripRows / kFloatLanes, depth));
#endif
  for (int k = 0; k < depth; k += 4) {
    std::uint8_t* const line = strip + place_in_strip(row) + line_offset(k);
#ifdef NVC_PAIRED_PRODUCT
    const auto weights = load_vector<Ints>(line);
    const Words pairs = multiply_pairs(Ints{} + 0x01010101, weights);
    if (fold_lanes(Ints(maximum(pairs, -pairs) > kPairLimit), [](auto a, auto b) { return a | b; }) != 0) {
      const Ints firsts = weights & 0x00FF00FF;
      spill->column = k;
      store_vector(spill++->weights, firsts);
      store_vector(line, weights ^ firsts);
      multiply_add(sums, offsets, firsts);
    }
#endif
    multiply_add(sums, offsets, load_vector<Ints>(line));
  }
#ifdef NVC_PAIRED_PRODUCT
  spill->column = -1;
#endif
  store_vector(strip + place_in_strip(row), -sums);
}

// The sums of kProductRows positions, `pitch` bytes apart, by the first kVectors vectors of rows of `strips`.
// Rows of `results` are kResultPitch vectors apart. It is a function of its own because, next to an epilogue,
// GCC keeps the sums in memory.
template <int kVectors, int kResultPitch = kVectors>
[[gnu::noinline]] void sum_panel(const std::uint8_t* activations, std::ptrdiff_t pitch,
                                 const std::uint8_t* strips, int depth, Trickle trickle, Ints* results) {
  Ints sums[kProductRows][kVectors];
  const auto four = [&](int row, std::ptrdiff_t k) {
    return Ints{} + load_vector<std::int32_t>(activations + row * pitch + k);
  };
  const std::uint8_t* starts[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    starts[v] = strips + strip_offset(v * kFloatLanes, depth) + place_in_strip(v * kFloatLanes);
#pragma GCC unroll 6
    for (auto& row : sums) row[v] = load_vector<Ints>(starts[v]);
  }
  std::ptrdiff_t k = 0;
  do {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half, k += 4) {
      trickle.step();
      Ints weights[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) weights[v] = load_vector<Ints>(starts[v] + line_offset(k));
#pragma GCC unroll 6
      for (int row = 0; row < kProductRows; ++row) {
        const Ints values = four(row, k);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) multiply_add(sums[row][v], values, weights[v]);
      }
    }
  } while (k < depth);
#ifdef NVC_PAIRED_PRODUCT
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const auto* spill = reinterpret_cast<const Spill*>(strips + strip_offset(v * kFloatLanes, depth) +
                                                       spills_offset(v % (kStripRows / kFloatLanes), depth));
    for (; spill->column >= 0; ++spill) {
      const auto weights = load_vector<Ints>(spill->weights);
#pragma GCC unroll 6
      for (int row = 0; row < kProductRows; ++row)
        multiply_add(sums[row][v], four(row, spill->column), weights);
    }
  }
#endif
#pragma GCC unroll 24
  for (int i = 0; i < kProductRows * kVectors; ++i)
    results[i / kVectors * kResultPitch + i % kVectors] = sums[i / kVectors][i % kVectors];
}

}  // namespace nvc::NVC_ISA
