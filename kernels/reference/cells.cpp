// Kernels that take a cell at a time. They are a small part of the work, so CPU back ends share most.
#include "kernels/cell_kernels.h"
#include "kernels/reference/install.h"
#include "kernels/runtime/parallel.h"

namespace nvc::reference {
namespace {

struct EachCell {
  template <class Args>
  static void compute(Queue& queue, const Args& args) {
    for_each_position(queue, args.grid(), [&](int x, int y) { args.compute(x, y); });
  }
};

void scatter(Queue& queue, const TplScatterArgs& args) {
  parallel_for(queue, 2, [&](int side) {
    for (int y = 0; y < args.cells.height; ++y) {
      for (int x = 0; x < args.cells.width; ++x) args.compute(x, side * args.cells.height + y);
    }
  });
}

}  // namespace

void install_cells(KernelTable& table) {
  install_cell_kernels<EachCell>(table);
  table.analysis.scatter = scatter;
}

}  // namespace nvc::reference
