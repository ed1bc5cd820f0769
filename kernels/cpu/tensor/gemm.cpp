#include "kernels/cpu/tensor/gemm.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr int kPanelsPerTask = 512 / kPanelColumns;
constexpr int kTasks = 128;
constexpr int kLeastTaskRows = 32;
// Waking the threads costs more than packing this much.
constexpr std::ptrdiff_t kSerialPackBytes = 1 << 18;

template <auto Int8Product>
PanelProduct product_for(const GemmArgs& args) {
  return args.b.type == DType::kI8 ? Int8Product() : float_panel_product();
}

int packed_panels(const GemmArgs& args) {
  return (args.b.batch_stride == 0 ? 1 : args.batches) * ceil_div(args.n, kPanelColumns);
}

template <auto Int8Product>
std::size_t scratch_bytes(const GemmArgs& args) {
  return packed_panels(args) * product_for<Int8Product>(args).panel_bytes(args.k);
}

void multiply_block(const GemmArgs& args, const PanelProduct& product, RowBlock block, int first_panel,
                    int end_panel, Backlog& backlog) {
  product.prepare_rows(args, block);
  const std::ptrdiff_t panel_size = product.panel_bytes(args.k);
  const auto* packed =
      static_cast<const std::uint8_t*>(args.scratch) +
      (args.b.batch_stride == 0 ? 0 : block.batch * ceil_div(args.n, kPanelColumns)) * panel_size;
  const Matrices& out = args.epilogue.out;
  const int share =
      round_up(ceil_div(minimum(args.k, 1024) * bytes_of(args.a.type), end_panel - first_panel), 64);
  for (int panel = first_panel; panel < end_panel; ++panel) {
    const Upcoming upcoming{
        args.a.address(block.batch, block.top + block.rows, 0) + row_offset(panel - first_panel, share),
        args.a.row_stride * bytes_of(args.a.type), share,
        out.address(block.batch, block.top, panel * kPanelColumns), out.row_stride * bytes_of(out.type)};
    product.multiply(args, block, packed + panel * panel_size,
                     minimum(kPanelColumns, args.n - panel * kPanelColumns), upcoming, backlog);
    backlog.add(block, panel * kPanelColumns);
  }
}

template <auto Int8Product>
void multiply_matrices(Queue& queue, const GemmArgs& args) {
  const PanelProduct product = product_for<Int8Product>(args);
  const int panels = ceil_div(args.n, kPanelColumns);
  const std::ptrdiff_t panel_size = product.panel_bytes(args.k);
  auto* packed = static_cast<std::uint8_t*>(args.scratch);
  const int packers = packed_panels(args) * panel_size <= kSerialPackBytes ? 1 : packed_panels(args);
  parallel_for(queue, packers, [&](int packer) {
    for (int panel = packer; panel < packed_panels(args); panel += packers)
      product.pack_panel(args, panel / panels, panel % panels * kPanelColumns, packed + panel * panel_size);
  });

  const int across = ceil_div(panels, kPanelsPerTask);
  const int task_rows = round_up(
      maximum(ceil_div(args.m, ceil_div(kTasks, args.batches * across)), kLeastTaskRows), product.step_rows);
  const int down = ceil_div(args.m, task_rows);
  parallel_for(queue, args.batches * across * down, [&](int task) {
    const int batch = task / down / across;
    const int first = task / down % across * kPanelsPerTask;
    const int bottom = minimum(args.m, (task % down + 1) * task_rows);
    Backlog backlog(args);
    product.begin_task();
    for (int top = task % down * task_rows; top < bottom; top += product.block_rows) {
      multiply_block(args, product, {batch, top, minimum(product.block_rows, bottom - top)}, first,
                     minimum(panels, first + kPanelsPerTask), backlog);
    }
    backlog.finish_rows(kBlockRows);
    product.end_task();
  });
}

}  // namespace

void install_gemm(KernelTable& table) {
  table.tensor.gemm_scratch_bytes = scratch_bytes<int8_panel_product>;
  table.tensor.gemm = multiply_matrices<int8_panel_product>;
}

#ifdef __AVX512VNNI__
void install_amx_gemm(KernelTable& table) {
  table.tensor.gemm_scratch_bytes = scratch_bytes<amx_panel_product>;
  table.tensor.gemm = multiply_matrices<amx_panel_product>;
}
#endif

}  // namespace nvc::ops::NVC_ISA
