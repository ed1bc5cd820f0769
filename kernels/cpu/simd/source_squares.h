// The distortion of kernels/search/refinement.h, for as many 4x4 patches at once as a vector has floats.
#pragma once

#include "kernels/cpu/simd/strip_row.h"
#include "kernels/search/refinement.h"

namespace nvc::NVC_ISA {

constexpr int kVectorBytes = sizeof(Words);
using Bytes = Vector<std::uint8_t, kVectorBytes>;

// The sum of each two neighbours' products.
NVC_INLINE Words byte_pair_products(Bytes a, Words b) {
#ifdef __AVX512BW__
  return Words(_mm512_maddubs_epi16(__m512i(a), __m512i(b)));
#else
  return Words(_mm256_maddubs_epi16(__m256i(a), __m256i(b)));
#endif
}

// Finishes the transform of four rows with the sum and the difference of each two words, and prices it.
template <class Row>
NVC_INLINE auto paired_distortions(const Row* rows, ColumnCost cost) {
  using Sums = Vector<std::int32_t, kLanesOf<Row> / 2>;
  using Reals = Vector<float, kLanesOf<Sums>>;
  Sums total{};
  for (const int signs : {0x10001, 1 - 0x10000}) {
    Reals column[kPatch];
    for (int y = 0; y < kPatch; ++y)
      column[y] = __builtin_convertvector(pair_products(rows[y], Row(Sums{} + signs)), Reals);
    total += cost.of<Sums>(column[0], column[1], column[2], column[3]);
  }
  return total;
}

// Bytes that lie in one piece.
struct WholeWindow {
  const std::uint8_t* first;
  std::ptrdiff_t stride;

  // From every fourth row.
  template <int kBytes, int kWidth>
  [[nodiscard]] NVC_INLINE Vector<std::uint8_t, kBytes> load(int y) const {
    return load_runs<kBytes, kWidth>(first + y * stride, kPatch * stride);
  }
};

// A square of four cells, each with a place of its own.
struct SplitWindow {
  const std::uint8_t* cells[4];
  std::ptrdiff_t stride;

  template <int kBytes, int kWidth>
  [[nodiscard]] NVC_INLINE Vector<std::uint8_t, kBytes> load(int y) const {
    if constexpr (kBytes == kWidth) {
      const std::uint8_t* const* const pair = cells + y / kCellSize * 2;
      return load_runs<kWidth, kCellSize>(pair[0] + y % kCellSize * stride, pair[1] - pair[0]);
    } else {
      return shuffle<kBytes, lanes_from<0>>(load<kBytes / 2, kWidth>(y),
                                            load<kBytes / 2, kWidth>(y + kBytes / 2 / kWidth * kPatch));
    }
  }
};

constexpr int kSquare = 2 * kCellSize;

// Squares of the source side by side, as a stack of tiles. A tile is four vectors, each with one row of every
// patch.
//
// The transform across is split in two: pairs of bytes before the transform down, pairs of words after.
template <int kSquares>
class SourceSquares {
 public:
  // Each square's four cells in turn.
  using Cells = Vector<std::int32_t, 4 * kSquares>;

  NVC_INLINE void load(const WholeWindow& source) {
    for (int tile = 0; tile < kTiles; ++tile) tiles_[tile] = pair_up(source, source, tile);
  }

  // Against the mean of two predictions.
  template <class Window>
  [[nodiscard]] NVC_INLINE Cells distortions(const Window& first, const Window& second,
                                             ColumnCost cost) const {
    Ints patches[kTiles];
#pragma GCC unroll 4
    for (int tile = 0; tile < kTiles; ++tile) {
      const Pairs prediction = pair_up(first, second, tile);
      patches[tile] = half_distortions(prediction.sums, tiles_[tile].sums, cost) +
                      half_distortions(prediction.differences, tiles_[tile].differences, cost);
    }
    Cells rows[kSquare / kPatch];
    memcpy(rows, patches, sizeof rows);
    const Cells upper = rows[0] + rows[1];
    const Cells lower = rows[2] + rows[3];
    return shuffle<4 * kSquares, patch_of_cell<0>>(upper, lower) +
           shuffle<4 * kSquares, patch_of_cell<1>>(upper, lower);
  }

 private:
  static constexpr int kWidth = kSquares * kSquare;
  static constexpr int kTileHeight = kPatch * kVectorBytes / kWidth;
  static constexpr int kTiles = kSquare / kTileHeight;

  // Of samples next to each other.
  struct Pairs {
    Words sums[kPatch];
    Words differences[kPatch];
  };

  // Of the sum of two tiles.
  template <class Window>
  static NVC_INLINE Pairs pair_up(const Window& first, const Window& second, int tile) {
    const Words plus_plus = Words{} + 0x0101;
    const Words plus_minus = Words{} + std::int16_t{1 - 0x0100};
    Pairs pairs;
#pragma GCC unroll 4
    for (int y = 0; y < kPatch; ++y) {
      const auto a = first.template load<kVectorBytes, kWidth>(tile * kTileHeight + y);
      const auto b = second.template load<kVectorBytes, kWidth>(tile * kTileHeight + y);
      pairs.sums[y] = byte_pair_products(a, plus_plus) + byte_pair_products(b, plus_plus);
      pairs.differences[y] = byte_pair_products(a, plus_minus) + byte_pair_products(b, plus_minus);
    }
    return pairs;
  }

  static NVC_INLINE Ints half_distortions(const Words* prediction, const Words* source, ColumnCost cost) {
    Words rows[kPatch];
    for (int y = 0; y < kPatch; ++y) rows[y] = prediction[y] - source[y];
    hadamard(rows[0], rows[1], rows[2], rows[3]);
    return paired_distortions(rows, cost);
  }

  template <int kColumn>
  static constexpr int patch_of_cell(int cell) {
    return cell / 2 % 2 * 4 * kSquares + cell / 4 * 4 + cell % 2 * 2 + kColumn;
  }

  Pairs tiles_[kTiles];
};

}  // namespace nvc::NVC_ISA
