// Floating-point operands, widened to fp32. Each sum takes its FMAs in the reference's order.
#include "kernels/cpu/tensor/gemm.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr int kFloatRows = 6;
constexpr int kFloatVectors = kFloatLanes / 4;

std::ptrdiff_t float_panel_bytes(int depth) { return row_offset(depth, kPanelColumns * sizeof(float)); }

void pack_float_panel(const GemmArgs& args, int batch, int left, std::uint8_t* panel) {
  const int columns = minimum(kPanelColumns, args.n - left);
  auto* rows = reinterpret_cast<float*>(panel);
  if (columns < kPanelColumns) memset(panel, 0, float_panel_bytes(args.k));
  if (args.b.row_stride != 1) {
    for (int k = 0; k < args.k; ++k)
      read_row(args.b.address(batch, k, left), args.b.type, args.b.column_stride, columns,
               rows + row_offset(k, kPanelColumns));
    return;
  }
  constexpr int kRun = 64;
  float run[kRun];
  for (int k = 0; k < args.k; k += kRun) {
    const int count = minimum(kRun, args.k - k);
    for (int column = 0; column < columns; ++column) {
      read_row(args.b.address(batch, k, left + column), args.b.type, 1, count, run);
      for (int i = 0; i < count; ++i) rows[row_offset(k + i, kPanelColumns) + column] = run[i];
    }
  }
}

void prepare_float_rows(const GemmArgs& args, RowBlock& block) {
  // The spare line keeps the rows from sharing a cache set.
  block.pitch = row_offset(round_up(args.k, 16) + 16, sizeof(float));
  const int rows = round_up(block.rows, kFloatRows);
  auto* values = static_cast<std::uint8_t*>(thread_scratch(rows * block.pitch));
  for (int row = 0; row < block.rows; ++row)
    read_row(args.a.address(block.batch, block.top + row, 0), args.a.type, 1, args.k,
             reinterpret_cast<float*>(values + row * block.pitch));
  memset(values + block.rows * block.pitch, 0, (rows - block.rows) * block.pitch);
  block.values = values;
}

NVC_INLINE void multiply_registers(const float* a, std::ptrdiff_t pitch, const float* b, int depth,
                                   Ints* out) {
  Floats sums[kFloatRows][kFloatVectors] = {};
  for (int k = 0; k < depth; ++k, b += kPanelColumns) {
#pragma GCC unroll 6
    for (int row = 0; row < kFloatRows; ++row) {
      const Floats value = splat(a[row * pitch + k]);
#pragma GCC unroll 4
      for (int v = 0; v < kFloatVectors; ++v)
        sums[row][v] = Math<Floats>::fma(value, load_floats(b + row_offset(v, kFloatLanes)), sums[row][v]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kFloatRows * kFloatVectors; ++i)
    store_vector(out + i / kFloatVectors * kPanelVectors + i % kFloatVectors,
                 sums[i / kFloatVectors][i % kFloatVectors]);
}

void multiply_floats(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel, int /*columns*/,
                     const Upcoming& upcoming, Backlog& backlog) {
  PanelSums& sums = backlog.sums();
  for (int v = 0; v < kPanelVectors; v += kFloatVectors) {
    for (int row = 0; row < block.rows; row += kFloatRows) {
      if (v == 0) upcoming.prefetch(row, kFloatRows);
      multiply_registers(reinterpret_cast<const float*>(block.values + row * block.pitch), block.pitch / 4,
                         reinterpret_cast<const float*>(panel) + row_offset(v, kFloatLanes), args.k,
                         reinterpret_cast<Ints*>(sums) + row_offset(row, kPanelVectors) + v);
    }
  }
}

}  // namespace

PanelProduct float_panel_product() {
  return {kFloatRows, kBlockRows, float_panel_bytes, pack_float_panel, prepare_float_rows, multiply_floats};
}

}  // namespace nvc::ops::NVC_ISA
