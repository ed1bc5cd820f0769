// Multiplying a quantised tile by a packed matrix.
#pragma once

#include "kernels/cpu/simd/quantised_tile.h"
#include "kernels/cpu/simd/sparse_product.h"

#ifdef NVC_AMX
#include "kernels/cpu/simd/tile_registers.h"
#endif

namespace nvc::NVC_ISA {

// `outputs` rows of a matrix, from `first_row` on.
struct MatrixRows {
  MatrixView matrix;
  int first_row;
  int outputs;

  [[nodiscard]] NVC_INLINE const std::uint8_t* strip(int output, int packed_depth) const {
    return static_cast<const std::uint8_t*>(matrix.weights) + strip_offset(first_row + output, packed_depth);
  }
};

// Turns the sums of some rows and kVectors vectors of outputs into totals.
template <int kVectors, class Source, class Sink>
NVC_INLINE void finish_rows(const Ints (*sums)[kVectors], const QuantisedTile& tile, int first, int end,
                            const MatrixRows& weights, int output, const Source& source, const Sink& sink) {
  Floats weight_scales[kVectors];
  load_each(weights.matrix.scales + weights.first_row + output, weight_scales);
  for (int row = first; row < end; ++row, ++sums) {
    const Floats row_scale = splat(tile.scales[row]);
    Floats totals[kVectors];
    source.load(row, output, totals);
    for (int v = 0; v < kVectors; ++v)
      totals[v] = add_product(totals[v], to_floats((*sums)[v]), row_scale, weight_scales[v]);
    sink.store(row, output, totals);
  }
}

#ifdef NVC_AMX
// Must exist on a thread while it multiplies.
struct ProductScope {
  ProductScope() { tiles::configure(); }
  ~ProductScope() { tiles::release(); }
  ProductScope(const ProductScope&) = delete;
  ProductScope& operator=(const ProductScope&) = delete;
};

NVC_INLINE constexpr int packed_depth(int depth) { return round_up(depth, tiles::kDepth); }

// How many steps multiply_tile() takes of its prefetcher.
NVC_INLINE constexpr int product_steps(int /*rows*/, int depth, int outputs) {
  return outputs / tiles::kSquare * packed_depth(depth) / tiles::kDepth;
}

// Hands the sink each of the source's values plus its product. The matrix unit runs beside the vector units,
// so each square of sums is finished, a few rows at a time, between the steps of the next.
template <class Source, class Sink>
[[gnu::noinline]] void multiply_tile(const QuantisedTile& tile, const MatrixRows weights, const Source source,
                                     const Sink sink, Prefetcher& prefetcher) {
  const int depth = packed_depth(tile.depth);
  const int rows = tile.rows;
  const int rows_per_step = ceil_div(rows, depth / tiles::kDepth);
  Ints sums[tiles::kSquare][2];
  for (int output = 0; output < weights.outputs; output += tiles::kSquare) {
    const std::uint8_t* lines = weights.strip(output, depth) + kStripLine;
    tiles::clear_square();
    for (int k = 0, row = 0; k < depth; k += tiles::kDepth, row += rows_per_step) {
      tiles::multiply_step(tile.values + k, depth, lines + row_offset(k, kStripRows), strip_bytes(depth));
      const Trickle share = prefetcher.take(1);
      for (int at = 0; at < share.bytes_per_step; at += 64) __builtin_prefetch(share.next + at, 0, 2);
      if (output > 0 && row < rows) {
        finish_rows(sums + row, tile, row, minimum(rows, row + rows_per_step), weights,
                    output - tiles::kSquare, source, sink);
      }
    }
    tiles::store_square(sums, sizeof sums[0]);
  }
  finish_rows(sums, tile, 0, rows, weights, weights.outputs - tiles::kSquare, source, sink);
}
#else
struct ProductScope {};

NVC_INLINE constexpr int packed_depth(int depth) { return depth; }

NVC_INLINE constexpr int product_steps(int rows, int depth, int outputs) {
  return ceil_div(rows, kProductRows) * ceil_div(outputs, kProductVectors * kFloatLanes) * (depth / 4);
}

template <int kVectors, class Source, class Sink>
NVC_INLINE void multiply_panels(const QuantisedTile& tile, const MatrixRows& weights, int output,
                                const Source& source, const Sink& sink, Prefetcher& prefetcher) {
  const int rows = tile.rows;
  const int depth = tile.depth;
  const std::ptrdiff_t pitch = QuantisedTile::pitch_for(depth);
  const std::uint8_t* const strips = weights.strip(output, depth);
#ifdef NVC_SPARSE_PRODUCT
  const auto sum = weights.matrix.sparse ? sum_sparse_panel : sum_panel<kVectors>;
#else
  const auto sum = sum_panel<kVectors>;
#endif
  Ints sums[kProductRows][kVectors];
  for (int row = 0; row < rows; row += kProductRows) {
    sum(tile.values + row * pitch, pitch, strips, depth, prefetcher.take(depth / 4), sums[0]);
    finish_rows(sums, tile, row, minimum(rows, row + kProductRows), weights, output, source, sink);
  }
}

template <class Source, class Sink>
[[gnu::noinline]] void multiply_tile(const QuantisedTile& tile, const MatrixRows weights, const Source source,
                                     const Sink sink, Prefetcher& prefetcher) {
  constexpr int kWidth = kProductVectors * kFloatLanes;
  int output = 0;
  for (; output + kWidth <= weights.outputs; output += kWidth)
    multiply_panels<kProductVectors>(tile, weights, output, source, sink, prefetcher);
  if constexpr (kWidth > kChannelAlignment) {
    if (output < weights.outputs)
      multiply_panels<kChannelAlignment / kFloatLanes>(tile, weights, output, source, sink, prefetcher);
  }
}
#endif

// A sum of `terms` products. It starts from `start`, ends in `output`, and rests in `partial` between them.
template <class Start>
struct ProductSum {
  Start start;
  TileRows partial;
  TensorRows output;
  int terms;

  NVC_INLINE void add(int term, const QuantisedTile& tile, const MatrixRows& weights,
                      Prefetcher& prefetcher) const {
    const auto add_to = [&](const auto& source) {
      if (term + 1 == terms) {
        multiply_tile(tile, weights, source, output, prefetcher);
      } else {
        multiply_tile(tile, weights, source, partial, prefetcher);
      }
    };
    term == 0 ? add_to(start) : add_to(partial);
  }
};

}  // namespace nvc::NVC_ISA
