// Multiplying a quantised tile by a packed matrix.
#pragma once

#include "kernels/cpu/simd/prefetcher.h"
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
    return static_cast<const std::uint8_t*>(matrix.weights) +
           (first_row + output) / kStripRows * strip_bytes(packed_depth);
  }
};

// Turns the sums of some rows and kVectors vectors of outputs into totals.
template <int kVectors, class Source, class Sink>
NVC_INLINE void finish_rows(const Ints (*sums)[kVectors], const QuantisedTile& tile, int first, int end,
                            const MatrixRows& weights, int output, const Source& source, const Sink& sink) {
  Floats weight_scales[kVectors];
  for (int v = 0; v < kVectors; ++v)
    weight_scales[v] = load_floats(weights.matrix.scales + weights.first_row + output + v * kFloatLanes);
  for (int row = first; row < end; ++row, ++sums) {
    const Floats row_scale = splat(tile.scales[row]);
    Floats totals[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = add_product(source.load(row, output + v * kFloatLanes), to_floats((*sums)[v]), row_scale,
                              weight_scales[v]);
    }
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

// How often multiply_tile() steps its prefetcher.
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
      prefetcher.step();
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

NVC_INLINE constexpr int product_steps(int rows, int /*depth*/, int outputs) {
  return ceil_div(rows, kProductRows) * ceil_div(outputs, kProductVectors * kFloatLanes);
}

// The sums of kProductRows positions by kVectors vectors of outputs. It is a function of its own because,
// next to an epilogue, GCC keeps the sums in memory rather than in registers.
template <int kVectors>
[[gnu::noinline]] void sum_panel(const std::uint8_t* activations, const std::uint8_t* strips, int depth,
                                 Ints (&results)[kProductRows][kVectors]) {
  const std::ptrdiff_t pitch = QuantisedTile::pitch_for(depth);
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
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half, k += 4) {
      Weights weights[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) weights[v] = Weights::load(lines[v] + (k + 4) * kStripRows);
#pragma GCC unroll 6
      for (int row = 0; row < kProductRows; ++row) {
        const Ints four = Ints{} + load_vector<std::int32_t>(activations + row * pitch + k);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) weights[v].multiply_add(sums[row][v], four);
      }
    }
  } while (k < depth);
#pragma GCC unroll 24
  for (int i = 0; i < kProductRows * kVectors; ++i)
    results[i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors];
}

template <int kVectors, class Source, class Sink>
NVC_INLINE void multiply_panels(const QuantisedTile& tile, const MatrixRows& weights, int output,
                                const Source& source, const Sink& sink, Prefetcher& prefetcher) {
  const int rows = tile.rows;
  const int depth = tile.depth;
#ifdef NVC_SPARSE_PRODUCT
  const auto sum = weights.matrix.sparse ? sum_sparse_panel : sum_panel<kVectors>;
#else
  const auto sum = sum_panel<kVectors>;
#endif
  Ints sums[kProductRows][kVectors];
  for (int row = 0; row < rows; row += kProductRows) {
    prefetcher.step();
    sum(tile.values + row_offset(row, QuantisedTile::pitch_for(depth)), weights.strip(output, depth), depth,
        sums);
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
