// Int8 operands, in the codec's strips and with its inner product. A strip's lines are also AMX's tiles.
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/cpu/simd/tile_registers.h"
#include "kernels/cpu/tensor/gemm.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr int kRowsInCache = 24;
#ifdef __AVX512VNNI__
constexpr int kDepthStep = tiles::kDepth;
#else
constexpr int kDepthStep = 8;
#endif

int padded_depth(int depth) { return round_up(depth, kDepthStep); }

std::ptrdiff_t panel_bytes(int depth) { return strip_offset(kPanelColumns, padded_depth(depth)); }

void pack_panel(const GemmArgs& args, int batch, int left, std::uint8_t* panel) {
  const int depth = padded_depth(args.k);
  for (int column = 0; column < kPanelColumns; column += kFloatLanes) {
    const int first = left + column;
    const int columns = minimum(kFloatLanes, args.n - first);
    const bool gathers = columns == kFloatLanes && args.b.column_stride < 1 << 26;
    const Ints offsets = lane_numbers() * static_cast<int>(gathers ? args.b.column_stride : 0);
    for (int k = 0; k < depth; k += 4) {
      std::uint8_t* line = panel + strip_offset(column, depth) + place_in_strip(column) + line_offset(k);
      store_vector(line,
                   gathers && k + 4 <= args.k ? gather(args.b.address(batch, k, first), offsets) : Ints{});
      if (k < args.k && (!gathers || k + 4 > args.k)) {
        for (int i = 0; i < columns; ++i)
          memcpy(line + row_offset(i, 4), args.b.address(batch, k, first + i), minimum(4, args.k - k));
      }
    }
    seal_rows(panel, column, depth);
  }
}

// Copies the rows, adding kOffset. Their padding meets zero weights, so it may hold anything.
template <int kOffset>
void copy_rows(const GemmArgs& args, RowBlock& block) {
  block.pitch = QuantisedTile::pitch_for(args.k);
  auto* values = static_cast<std::uint8_t*>(thread_scratch(kBlockRows * block.pitch));
  const int depth = args.k;
  for (int row = 0; row < block.rows; ++row) {
    const std::uint8_t* from = args.a.address(block.batch, block.top + row, 0);
    std::uint8_t* to = values + row * block.pitch;
    int k = 0;
    for (; k + 4 * kFloatLanes <= depth; k += 4 * kFloatLanes)
      store_vector(to + k,
                   load_vector<Vector<std::uint8_t, 4 * kFloatLanes>>(from + k) + std::uint8_t{kOffset});
    for (; k < depth; ++k) to[k] = static_cast<std::uint8_t>(from[k] + kOffset);
  }
  block.values = values;
}

void multiply_int8(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel, int columns,
                   const Upcoming& upcoming, Backlog& backlog) {
  PanelSums& sums = backlog.sums();
  const int depth = padded_depth(args.k);
  for (int v = 0; v * kFloatLanes < columns; v += kProductVectors) {
    const auto sum = columns <= (v + 2) * kFloatLanes ? sum_panel<2, kPanelVectors>
                                                      : sum_panel<kProductVectors, kPanelVectors>;
    for (int row = 0; row < block.rows; row += kProductRows) {
      if (v == 0) upcoming.prefetch(row, kProductRows);
      sum(block.values + row * block.pitch, block.pitch, panel + strip_offset(v * kFloatLanes, depth), depth,
          {}, &sums[row][v]);
    }
  }
}

#ifdef __AVX512VNNI__
// AMX reads signed rows where they lie, if they fill its tiles.
void prepare_tile_rows(const GemmArgs& args, RowBlock& block) {
  block.values = args.a.address(block.batch, block.top, 0);
  block.pitch = args.a.row_stride;
  if (block.rows % tiles::kSquare != 0 || args.k % tiles::kDepth != 0) copy_rows<0>(args, block);
}

void multiply_tiles(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel, int columns,
                    const Upcoming& upcoming, Backlog& backlog) {
  PanelSums& sums = backlog.sums();
  const int depth = padded_depth(args.k);
  const int rows_per_step = ceil_div(tiles::kSquare, kPanelVectors / 2 * depth / tiles::kDepth);
  int prefetched = 0;
  for (int v = 0; v * kFloatLanes < columns; v += 2) {
    const std::uint8_t* lines = panel + strip_offset(v * kFloatLanes, depth) + kStripLine;
    tiles::clear_square();
    for (int k = 0; k < depth; k += tiles::kDepth) {
      tiles::multiply_step(block.values + k, block.pitch, lines + row_offset(k, kStripRows),
                           strip_bytes(depth));
      const int rows = minimum(rows_per_step, tiles::kSquare - prefetched);
      upcoming.prefetch(prefetched, rows);
      prefetched += rows;
      backlog.finish_rows(rows);
    }
    tiles::store_square(&sums[0][v], sizeof sums[0]);
  }
}
#endif

}  // namespace

PanelProduct int8_panel_product() {
  return {kProductRows, kRowsInCache, panel_bytes, pack_panel, copy_rows<kActivationOffset>, multiply_int8};
}

#ifdef __AVX512VNNI__
PanelProduct amx_panel_product() {
  return {tiles::kSquare,    tiles::kSquare, panel_bytes,      pack_panel,
          prepare_tile_rows, multiply_tiles, tiles::configure, tiles::release};
}
#endif

}  // namespace nvc::ops::NVC_ISA
