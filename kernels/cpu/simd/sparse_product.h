// The int8 product with a 2:4 sparse matrix. Only plain AVX2 has it: there, picking the kept activations
// costs one instruction and saves three. Beside a dot-product instruction it would save as many as it costs.
#pragma once

#include "kernels/cpu/simd/quantised_tile.h"
#include "kernels/gemm/sparse_pattern.h"

#if defined(__AVX2__) && !defined(__AVXVNNI__) && !defined(__AVX512F__)
#define NVC_SPARSE_PRODUCT

namespace nvc::NVC_ISA {

// Eight columns take two lines of a strip, as they do in a dense matrix. The first has the magnitudes of each
// row's four kept weights. The second has their columns, plus this for a negative weight. Such a
// weight meets its activation's complement, -a - 1, so the starting sum holds its magnitude.
constexpr int kNegatedColumns = 8;

inline bool pack_sparse_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  memset(packed, 0, strip_offset(rows, depth));
  for (int row = 0; row < rows; ++row) {
    auto* strip = static_cast<std::uint8_t*>(packed) + strip_offset(row, depth) + place_in_strip(row);
    std::int32_t start = 0;
    for (int k = 0; k < depth; k += 4) {
      const std::int8_t* group = weights + row_offset(row, depth) + k;
      const unsigned nibble = nibble_of(group);
      if (!is_sparse_nibble(nibble)) return false;
      std::uint8_t* to = strip + line_offset(k - k % 8) + k % 8 / 2;
      for (int which = 0; which < 2; ++which) {
        const int position = kept_position(nibble, which);
        const bool negative = group[position] < 0;
        to[which] = static_cast<std::uint8_t>(negative ? -group[position] : group[position]);
        to[kStripLine + which] =
            static_cast<std::uint8_t>(k % 8 + position + (negative ? kNegatedColumns : 0));
        if (negative) start += to[which];
      }
    }
    store_vector(strip, start);
  }
  return true;
}

// As sum_panel(), for one strip.
[[gnu::noinline]] inline void sum_sparse_panel(const std::uint8_t* activations, std::ptrdiff_t pitch,
                                               const std::uint8_t* strip, int depth, Trickle trickle,
                                               Ints* results) {
  static_assert(kProductVectors * kFloatLanes == kStripRows);
  // Makes eight offset activations signed, and eight their complements.
  const auto flips = __m256i(Ints{0, 0, -1, -1, 0, 0, -1, -1}) ^ _mm256_set1_epi8(-kActivationOffset);
  Ints sums[kProductRows][kProductVectors];
#pragma GCC unroll 8
  for (int i = 0; i < kProductRows * kProductVectors; ++i)
    sums[i / kProductVectors][i % kProductVectors] =
        load_vector<Ints>(strip + i % kProductVectors * sizeof(Ints));
  std::ptrdiff_t k = 0;
  do {
    trickle.step();
    trickle.step();
#pragma GCC unroll 4
    for (int row = 0; row < kProductRows; ++row) {
      const __m256i both_signs =
          _mm256_set1_epi64x(load_vector<std::int64_t>(activations + row * pitch + k)) ^ flips;
#pragma GCC unroll 2
      for (int v = 0; v < kProductVectors; ++v) {
        const std::uint8_t* magnitudes = strip + line_offset(k) + v * sizeof(Ints);
        const __m256i kept = _mm256_shuffle_epi8(both_signs, load_vector<__m256i>(magnitudes + kStripLine));
        // Here the weights are the unsigned operand.
        multiply_add(sums[row][v], load_vector<Ints>(magnitudes), Ints(kept));
      }
    }
    k += 8;
  } while (k < depth);
#pragma GCC unroll 8
  for (int i = 0; i < kProductRows * kProductVectors; ++i)
    results[i] = sums[i / kProductVectors][i % kProductVectors];
}

}  // namespace nvc::NVC_ISA
#endif
