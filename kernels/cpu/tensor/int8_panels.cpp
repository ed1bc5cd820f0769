// Int8 operands, in the codec's strips and with its inner product. A strip's lines are also AMX's tiles.
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/cpu/simd/tile_registers.h"
#include "kernels/cpu/tensor/gemm.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr int kRowsInCache = 24;
constexpr int kDepthStep = kActivationOffset == 0 ? 8 : 64;

int padded_depth(int depth) { return round_up(depth, kDepthStep); }

std::ptrdiff_t panel_bytes(int depth) {
  return kPanelColumns / kStripRows * strip_bytes(padded_depth(depth));
}

// Where a vector of columns has its starting sums; its lines of weights follow.
NVC_INLINE std::ptrdiff_t vector_offset(int vector, int depth) {
  const int column = vector * kFloatLanes;
  return column / kStripRows * strip_bytes(depth) + row_offset(column % kStripRows, 4);
}

void pack_panel(const GemmArgs& args, int batch, int left, std::uint8_t* panel) {
  const int depth = padded_depth(args.k);
  for (int v = 0; v < kPanelVectors; ++v) {
    const int first = left + v * kFloatLanes;
    const int columns = minimum(kFloatLanes, args.n - first);
    const bool gathers = columns == kFloatLanes && args.b.column_stride < 1 << 26;
    const Ints offsets = lane_numbers() * static_cast<int>(gathers ? args.b.column_stride : 0);
    std::uint8_t* lines = panel + vector_offset(v, depth);
    Ints offset_sums{};
    for (int k = 0; k < depth; k += 4) {
      std::uint8_t* line = lines + row_offset(k + 4, kStripRows);
      store_vector(line,
                   gathers && k + 4 <= args.k ? gather(args.b.address(batch, k, first), offsets) : Ints{});
      if (k < args.k && (!gathers || k + 4 > args.k)) {
        for (int i = 0; i < columns; ++i)
          memcpy(line + row_offset(i, 4), args.b.address(batch, k, first + i), minimum(4, args.k - k));
      }
      if constexpr (kActivationOffset != 0)
        Weights::load(line).multiply_add(offset_sums,
                                         Ints{} + static_cast<int>(0x01010101U * kActivationOffset));
    }
    store_vector(lines, -offset_sums);
  }
}

// Copies the rows through `change`. Their padding meets zero weights, so it may hold anything.
template <class Change>
NVC_INLINE void copy_rows(const GemmArgs& args, RowBlock& block, const Change& change) {
  block.pitch = QuantisedTile::pitch_for(args.k);
  auto* values = static_cast<std::int8_t*>(thread_scratch(kBlockRows * block.pitch));
  const int depth = args.k;
  for (int row = 0; row < block.rows; ++row) {
    const auto* __restrict from =
        reinterpret_cast<const std::int8_t*>(args.a.address(block.batch, block.top + row, 0));
    std::int8_t* __restrict to = values + row * block.pitch;
    for (int k = 0; k < depth; ++k) to[k] = change(from[k]);
  }
  block.values = reinterpret_cast<const std::uint8_t*>(values);
}

void prepare_rows(const GemmArgs& args, RowBlock& block) {
  std::int8_t least = 0;
  copy_rows(args, block, [&](std::int8_t value) {
    if constexpr (kActivationOffset != 0) return static_cast<std::int8_t>(value ^ kActivationOffset);
    // Without VNNI the product negates these values, which -128 would not survive.
    least = minimum(least, value);
    return maximum<std::int8_t>(value, -127);
  });
  block.holds_lowest = least == -128;
}

// Subtracts B's row once more for each -128 that was multiplied as -127.
void restore_lowest(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel, PanelSums& sums) {
  for (int row = 0; row < block.rows; ++row) {
    const std::uint8_t* values = args.a.address(block.batch, block.top + row, 0);
    for (const void* found = values;
         (found = memchr(found, 0x80, values + args.k - static_cast<const std::uint8_t*>(found))) != nullptr;
         found = static_cast<const std::uint8_t*>(found) + 1) {
      const std::ptrdiff_t k = static_cast<const std::uint8_t*>(found) - values;
      for (int v = 0; v < kPanelVectors; ++v) {
        Weights::load(panel + vector_offset(v, padded_depth(args.k)) + (k / 4 + 1) * kStripLine)
            .multiply_add(sums[row][v], Ints{} + static_cast<int>(0xFFU << (k % 4 * 8)));
      }
    }
  }
}

// The codec's inner product, into kVectors columns of the sums.
template <int kVectors>
NVC_INLINE void sum_into(const std::uint8_t* rows, const std::uint8_t* strips, int depth, SumRow* sums,
                         int first) {
  if constexpr (kVectors == kPanelVectors) {
    sum_panel(rows, strips, depth, *reinterpret_cast<Ints(*)[kProductRows][kVectors]>(sums));
  } else {
    Ints part[kProductRows][kVectors];
    sum_panel(rows, strips, depth, part);
    for (int row = 0; row < kProductRows; ++row) memcpy(&sums[row][first], part[row], sizeof part[row]);
  }
}

void multiply_int8(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel,
                   const Upcoming& upcoming, Backlog& backlog) {
  PanelSums& sums = backlog.sums();
  const int depth = padded_depth(args.k);
  for (int v = 0; v < kPanelVectors; v += kProductVectors) {
    for (int row = 0; row < block.rows; row += kProductRows) {
      if (v == 0) upcoming.prefetch(row, kProductRows);
      sum_into<kProductVectors>(block.values + row * block.pitch, panel + vector_offset(v, depth), depth,
                                sums + row, v);
    }
  }
  if (block.holds_lowest) restore_lowest(args, block, panel, sums);
}

#ifdef __AVX512VNNI__
// AMX reads signed rows where they lie, if they fill its tiles.
void prepare_tile_rows(const GemmArgs& args, RowBlock& block) {
  block.values = args.a.address(block.batch, block.top, 0);
  block.pitch = args.a.row_stride;
  if (block.rows % tiles::kSquare != 0 || args.k % tiles::kDepth != 0)
    copy_rows(args, block, [](std::int8_t value) { return value; });
}

void multiply_tiles(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel,
                    const Upcoming& upcoming, Backlog& backlog) {
  PanelSums& sums = backlog.sums();
  const int depth = padded_depth(args.k);
  const int rows_per_step = ceil_div(tiles::kSquare, kPanelVectors / 2 * depth / tiles::kDepth);
  int prefetched = 0;
  for (int v = 0; v < kPanelVectors; v += 2) {
    const std::uint8_t* lines = panel + vector_offset(v, depth) + kStripLine;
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
  return {kProductRows, kRowsInCache, panel_bytes, pack_panel, prepare_rows, multiply_int8};
}

#ifdef __AVX512VNNI__
PanelProduct amx_panel_product() {
  return {tiles::kSquare,    tiles::kSquare, panel_bytes,      pack_panel,
          prepare_tile_rows, multiply_tiles, tiles::configure, tiles::release};
}
#endif

}  // namespace nvc::ops::NVC_ISA
