#include "kernels/ops/simd/gemm.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr int kPanelsPerTask = 512 / kPanelColumns;
// Waking the threads costs more than packing this much.
constexpr std::ptrdiff_t kSerialPackBytes = 1 << 18;

using PanelRow = Floats[kPanelVectors];

NVC_INLINE float* floats_of(PanelRow& row) { return reinterpret_cast<float*>(row); }

void read_or_fill(const float* values, int first, int count, float absent, PanelRow& to) {
  for (Floats& vector : to) vector = splat(absent);
  if (values != nullptr) read_row(values + first, DType::kF32, 1, count, floats_of(to));
}

void write_sums(const Matrices& out, const RowBlock& block, int left, int columns, const PanelSums& sums) {
  for (int row = 0; row < block.rows; ++row)
    write_row(out.address(block.batch, block.top + row, left), DType::kF32, out.column_stride, columns,
              reinterpret_cast<const float*>(sums[row]));
}

// kPlain says that nothing varies from row to row, which frees the registers and halves the work.
template <bool kPlain>
void finish_rows(const Epilogue epilogue, bool integers, const RowBlock block, int left, int columns,
                 const PanelSums& sums) {
  PanelRow stored_scales;
  PanelRow stored_bias;
  read_or_fill(epilogue.column_scales, left, columns, 1, stored_scales);
  read_or_fill(epilogue.column_bias, left, columns, 0, stored_bias);
  PanelRow scales;
  PanelRow bias;
  for (int v = 0; v < kPanelVectors; ++v) {
    scales[v] = stored_scales[v];
    bias[v] = stored_bias[v];
  }
  const Matrices& out = epilogue.out;
  const bool whole_int8 = out.type == DType::kI8 && out.column_stride == 1 && columns == kPanelColumns;
  std::uint8_t* to = out.address(block.batch, block.top, left);
  PanelRow spilled = {};
  for (int row = 0; row < block.rows; ++row, to += out.row_stride * bytes_of(out.type)) {
    const int y = block.top + row;
    const Floats row_scale = splat(kPlain ? epilogue.alpha : epilogue.row_scale(y));
    const float row_bias = kPlain ? 0 : Epilogue::entry_or(epilogue.row_bias, y, 0);
    const bool adds = !kPlain && epilogue.addend.data != nullptr;
    if (adds)
      read_row(epilogue.addend.address(block.batch, y, left), epilogue.addend.type,
               epilogue.addend.column_stride, columns, floats_of(spilled));
    PanelRow values;
    for (int v = 0; v < kPanelVectors; ++v) {
      Floats total = row_bias + bias[v];
      if (adds) total = Math<Floats>::fma(splat(epilogue.beta), spilled[v], total);
      values[v] =
          add_product(total, integers ? to_floats(reinterpret_bits<Ints>(sums[row][v])) : sums[row][v],
                      row_scale, scales[v]);
    }
    activate(epilogue.activation, values);
    for (Floats& value : values) value *= epilogue.output_scale;
    if (whole_int8) {
      store_int8(to, values);
    } else {
      for (int v = 0; v < kPanelVectors; ++v) spilled[v] = values[v];
      write_row(to, out.type, out.column_stride, columns, floats_of(spilled));
    }
  }
}

void finish_panel(const GemmArgs& args, const RowBlock& block, int left, const PanelSums& sums) {
  const Epilogue& epilogue = args.epilogue;
  const int columns = minimum(kPanelColumns, args.n - left);
  if (epilogue.out.type == DType::kI32) return write_sums(epilogue.out, block, left, columns, sums);
  const bool plain =
      epilogue.row_scales == nullptr && epilogue.row_bias == nullptr && epilogue.addend.data == nullptr;
  (plain ? finish_rows<true> : finish_rows<false>)(epilogue, args.b.type == DType::kI8, block, left, columns,
                                                   sums);
}

PanelProduct product_for(const GemmArgs& args) {
  return args.b.type == DType::kI8 ? int8_panel_product() : float_panel_product();
}

int packed_panels(const GemmArgs& args) {
  return (args.b.batch_stride == 0 ? 1 : args.batches) * ceil_div(args.n, kPanelColumns);
}

std::size_t scratch_bytes(const GemmArgs& args) {
  return packed_panels(args) * product_for(args).panel_bytes(args.k);
}

void multiply(Queue& queue, const GemmArgs& args) {
  const PanelProduct product = product_for(args);
  const int panels = ceil_div(args.n, kPanelColumns);
  const std::ptrdiff_t panel_bytes = product.panel_bytes(args.k);
  auto* packed = static_cast<std::uint8_t*>(args.scratch);
  const int packers = packed_panels(args) * panel_bytes <= kSerialPackBytes ? 1 : packed_panels(args);
  parallel_for(queue, packers, [&](int packer) {
    for (int panel = packer; panel < packed_panels(args); panel += packers)
      product.pack_panel(args, panel / panels, panel % panels * kPanelColumns, packed + panel * panel_bytes);
  });

  const int down = ceil_div(args.m, kBlockRows);
  const int across = ceil_div(panels, kPanelsPerTask);
  parallel_for(queue, args.batches * across * down, [&](int task) {
    RowBlock block{task / down / across, task % down * kBlockRows};
    block.rows = minimum(kBlockRows, args.m - block.top);
    product.prepare_rows(args, block);
    const std::uint8_t* own = packed + (args.b.batch_stride == 0 ? 0 : block.batch * panels) * panel_bytes;
    const int first = task / down % across * kPanelsPerTask;
    PanelSums sums;
    for (int panel = first; panel < minimum(panels, first + kPanelsPerTask); ++panel) {
      product.multiply(args, block, own + panel * panel_bytes, sums);
      finish_panel(args, block, panel * kPanelColumns, sums);
    }
    if (product.release_rows != nullptr) product.release_rows();
  });
}

}  // namespace

void install_gemm(OpTable& table) {
  table.gemm.scratch_bytes = scratch_bytes;
  table.gemm.multiply = multiply;
}

}  // namespace nvc::ops::NVC_ISA
