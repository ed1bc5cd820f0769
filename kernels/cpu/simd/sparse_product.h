// The int8 product with a 2:4 sparse matrix. Only plain AVX2 has it: there, picking the kept activations
// costs one instruction and saves four. Beside a dot-product instruction it would save as many as it costs.
#pragma once

#include "kernels/cpu/simd/quantised_tile.h"
#include "kernels/gemm/sparse_pattern.h"

#if defined(__AVX2__) && !defined(__AVXVNNI__) && !defined(__AVX512F__)
#define NVC_SPARSE_PRODUCT

namespace nvc::NVC_ISA {

// Eight columns take two lines of a strip, as they do in a dense matrix. The first has the magnitudes of each
// row's four kept weights. The second has their columns, plus this for a negative weight.
constexpr int kNegatedColumns = 8;

inline bool pack_sparse_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  memset(packed, 0, rows / kStripRows * strip_bytes(depth));
  for (int row = 0; row < rows; ++row) {
    auto* strip =
        static_cast<std::uint8_t*>(packed) + row / kStripRows * strip_bytes(depth) + row % kStripRows * 4;
    for (int k = 0; k < depth; k += 4) {
      const std::int8_t* group = weights + row_offset(row, depth) + k;
      const unsigned nibble = nibble_of(group);
      if (!is_sparse_nibble(nibble)) return false;
      std::uint8_t* to = strip + row_offset(1 + k / 8 * 2, kStripLine) + k % 8 / 2;
      for (int which = 0; which < 2; ++which) {
        const int position = kept_position(nibble, which);
        const bool negative = group[position] < 0;
        to[which] = static_cast<std::uint8_t>(negative ? -group[position] : group[position]);
        to[kStripLine + which] =
            static_cast<std::uint8_t>(k % 8 + position + (negative ? kNegatedColumns : 0));
      }
    }
  }
  return true;
}

// The sums of kProductRows positions by one strip's outputs.
[[gnu::noinline]] inline void sum_sparse_panel(const std::uint8_t* activations, const std::uint8_t* strip,
                                               int depth, Ints (&results)[kProductRows][kProductVectors]) {
  static_assert(kProductVectors * kFloatLanes == kStripRows);
  const std::ptrdiff_t pitch = QuantisedTile::pitch_for(depth);
  const __m256i negate_second_eight = _mm256_set_epi64x(-1, 0x0101010101010101, -1, 0x0101010101010101);
  Ints sums[kProductRows][kProductVectors] = {};
  std::ptrdiff_t k = 0;
  do {
    const std::uint8_t* lines = strip + kStripLine + k * kStripRows;
#pragma GCC unroll 4
    for (int row = 0; row < kProductRows; ++row) {
      const __m256i both_signs = _mm256_sign_epi8(
          _mm256_set1_epi64x(load_vector<std::int64_t>(activations + row * pitch + k)), negate_second_eight);
#pragma GCC unroll 2
      for (int v = 0; v < kProductVectors; ++v) {
        const std::uint8_t* magnitudes = lines + v * sizeof(__m256i);
        const __m256i kept = _mm256_shuffle_epi8(both_signs, load_vector<__m256i>(magnitudes + kStripLine));
        sums[row][v] += reinterpret_bits<Ints>(_mm256_madd_epi16(
            _mm256_maddubs_epi16(load_vector<__m256i>(magnitudes), kept), _mm256_set1_epi16(1)));
        asm("" : "+x"(sums[row][v]));  // keeps the sum in one register
      }
    }
    k += 8;
  } while (k < depth);
#pragma GCC unroll 8
  for (int i = 0; i < kProductRows * kProductVectors; ++i)
    results[i / kProductVectors][i % kProductVectors] = sums[i / kProductVectors][i % kProductVectors];
}

}  // namespace nvc::NVC_ISA
#endif
