// Quantising a tile of positions and multiplying it by a packed matrix.
#pragma once

#include "kernels/cpu/simd/vector.h"
#include "kernels/network_kernels.h"

namespace nvc::NVC_ISA {

// A Weights holds four int8 weights for each output lane; multiply_add() adds their dot products with one
// position's four activations.
#if defined(__AVX512VNNI__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 4;
// The instruction wants unsigned activations. The packed matrix holds the sums that undo this.
constexpr int kActivationOffset = 128;

struct Weights {
  __m512i values;

  static NVC_INLINE Weights load(const void* from) { return {load_vector<__m512i>(from)}; }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    // With the intrinsic, GCC copies every sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(activations), "v"(values));
  }
};
#elif defined(__AVX512F__)
constexpr int kProductRows = 6;
constexpr int kProductVectors = 2;
constexpr int kActivationOffset = 0;

struct Weights {
  __m512i magnitudes;
  __mmask64 negative;

  static NVC_INLINE Weights load(const void* from) {
    const auto values = load_vector<__m512i>(from);
    return {_mm512_abs_epi8(values), _mm512_movepi8_mask(values)};
  }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    const auto bytes = reinterpret_bits<__m512i>(activations);
    const __m512i signed_bytes = _mm512_mask_sub_epi8(bytes, negative, _mm512_setzero_si512(), bytes);
    sums += reinterpret_bits<Ints>(
        _mm512_madd_epi16(_mm512_maddubs_epi16(magnitudes, signed_bytes), _mm512_set1_epi16(1)));
    asm("" : "+v"(sums));
  }
};
#else
constexpr int kProductRows = 4;
constexpr int kProductVectors = 2;
constexpr int kActivationOffset = 0;

// Moving the weights' signs onto the activations keeps vpmaddubsw from saturating: 2 * 127 * 127 fits.
struct Weights {
  __m256i values;
  __m256i magnitudes;

  static NVC_INLINE Weights load(const void* from) {
    const auto values = load_vector<__m256i>(from);
    return {values, _mm256_abs_epi8(values)};
  }
  NVC_INLINE void multiply_add(Ints& sums, Ints activations) const {
    const __m256i signed_bytes = _mm256_sign_epi8(reinterpret_bits<__m256i>(activations), values);
    sums += reinterpret_bits<Ints>(
        _mm256_madd_epi16(_mm256_maddubs_epi16(magnitudes, signed_bytes), _mm256_set1_epi16(1)));
    asm("" : "+x"(sums));  // keeps the sum in one register
  }
};
#endif

// A packed matrix is strips of 16 rows: their 16 starting sums, then 16 x 4 weights for each 4 columns.
constexpr int kStripRows = 16;
constexpr int kStripLine = 64;
NVC_INLINE constexpr std::ptrdiff_t strip_bytes(int depth) { return row_offset(1 + depth / 4, kStripLine); }

// Positions that go through a layer together. Their activations and one panel of weights fit in L1.
constexpr int kTileRows = 24;

// Rows lie `depth` values apart, so that narrow layers use less of the cache.
struct alignas(64) FloatTile {
  float values[kTileRows * kMaxChannels];
};

struct alignas(64) QuantisedTile {
  std::uint8_t values[kTileRows * kMaxChannels];
  float scales[kTileRows];
};

NVC_INLINE void quantise_tile(const FloatTile& from, int rows, int depth, QuantisedTile& to) {
  // Two loops, so that the rows' long chains of shuffles and a division overlap.
  float inverses[kTileRows];
  for (int row = 0; row < rows; ++row) {
    const float* values = from.values + row_offset(row, depth);
    Floats even{};
    Floats odd{};
    for (int k = 0; k < depth; k += 2 * kFloatLanes) {
      even = larger_magnitude(even, load_floats(values + k));
      odd = larger_magnitude(odd, load_floats(values + k + kFloatLanes));
    }
    const RowQuantiser quantiser(largest(Math<Floats>::max(even, odd)));
    to.scales[row] = quantiser.scale();
    inverses[row] = quantiser.inverse();
  }
  for (int row = rows; row < kTileRows; ++row) to.scales[row] = 0;
  // The offset is even, so ties still round the same way.
  const Floats bias = splat(kRoundingBias + kActivationOffset);
  for (int row = 0; row < rows; ++row) {
    const Floats inverse = splat(inverses[row]);
    for (int at = row * depth; at < (row + 1) * depth; at += 2 * kFloatLanes) {
      for (int half = at; half <= at + kFloatLanes; half += kFloatLanes) {
        store_low_bytes(to.values + half, Math<Floats>::fma(load_floats(from.values + half), inverse, bias));
      }
    }
  }
}

// The sums of kProductRows positions by kVectors vectors of outputs. It is a function of its own because,
// next to an epilogue, GCC keeps the sums in memory rather than in registers.
template <int kVectors>
[[gnu::noinline]] void sum_panel(const std::uint8_t* activations, const std::uint8_t* strips, int depth,
                                 Ints (&results)[kProductRows][kVectors]) {
  const std::uint8_t* lines[kVectors];
  Ints sums[kProductRows][kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    lines[v] = strips + v * kFloatLanes / kStripRows * strip_bytes(depth) + v * kFloatLanes % kStripRows * 4;
#pragma GCC unroll 6
    for (auto& row : sums) row[v] = load_vector<Ints>(lines[v]);
  }
  std::ptrdiff_t k = 0;
  do {
    Weights weights[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) weights[v] = Weights::load(lines[v] + (k + 4) * kStripRows);
#pragma GCC unroll 6
    for (int row = 0; row < kProductRows; ++row) {
      const Ints four = Ints{} + load_vector<std::int32_t>(activations + row_offset(row, depth) + k);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) weights[v].multiply_add(sums[row][v], four);
    }
  } while ((k += 4) < depth);
#pragma GCC unroll 24
  for (int i = 0; i < kProductRows * kVectors; ++i)
    results[i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors];
}

template <int kVectors, class Epilogue>
NVC_INLINE void multiply_panel(const QuantisedTile& tile, int first_position, int depth,
                               const MatrixView& matrix, int first_row, int output,
                               const Epilogue& epilogue) {
  const auto* strips = static_cast<const std::uint8_t*>(matrix.weights) +
                       (first_row + output) / kStripRows * strip_bytes(depth);
  Ints sums[kProductRows][kVectors];
  sum_panel(tile.values + row_offset(first_position, depth), strips, depth, sums);
  Floats weight_scales[kVectors];
  for (int v = 0; v < kVectors; ++v)
    weight_scales[v] = load_floats(matrix.scales + first_row + output + v * kFloatLanes);
#pragma GCC unroll 6
  for (int row = 0; row < kProductRows; ++row) {
    const Floats row_scale = splat(tile.scales[first_position + row]);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const int channel = output + v * kFloatLanes;
      const Floats total = epilogue.start(first_position + row, channel);
      epilogue.finish(first_position + row, channel,
                      add_product(total, to_floats(sums[row][v]), row_scale, weight_scales[v]));
    }
  }
}

// For each position and vector of outputs, adds the product to epilogue.start() and hands the total to
// epilogue.finish(). It works on whole panels, so up to kProductRows - 1 further positions hold rubbish.
template <class Epilogue>
NVC_INLINE void multiply_tile(const QuantisedTile& tile, int rows, int depth, const MatrixView matrix,
                              int first_row, int outputs, const Epilogue epilogue) {
  int output = 0;
  for (; output + kProductVectors * kFloatLanes <= outputs; output += kProductVectors * kFloatLanes) {
    for (int row = 0; row < rows; row += kProductRows) {
      multiply_panel<kProductVectors>(tile, row, depth, matrix, first_row, output, epilogue);
    }
  }
  if constexpr (kProductVectors * kFloatLanes > kChannelAlignment) {
    for (int row = 0; output < outputs && row < rows; row += kProductRows) {
      multiply_panel<kChannelAlignment / kFloatLanes>(tile, row, depth, matrix, first_row, output, epilogue);
    }
  }
}

// totals += the product.
void accumulate_product(const QuantisedTile& tile, int rows, int depth, const MatrixView& matrix,
                        int first_row, int outputs, FloatTile& totals);

// Clears what the products read past `rows`: stale bits there could be slow denormals.
NVC_INLINE void clear_spare_rows(FloatTile& tile, int rows, int depth) {
  memset(tile.values + row_offset(rows, depth), 0, sizeof(float) * depth * (kTileRows - rows));
}

}  // namespace nvc::NVC_ISA
