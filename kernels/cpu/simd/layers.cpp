// Skip blocks, further layers and fades. The loops are plain, and the compiler vectorises them.
#include "kernels/picture/layers.h"

#include "kernels/cpu/simd/install.h"
#include "kernels/picture/weights.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

constexpr int kBlockCells = kStepBlock / kCellSize;

void predict_skip_blocks(Queue& queue, const SkipArgs& shared_args) {
  parallel_for(queue, shared_args.grid().height, [&](int cell_y) {
    const SkipArgs args = shared_args;  // a copy that the stores cannot alias
    const std::uint8_t* const skips = args.skips + step_block_of(args.picture, 0, cell_y);
    for (int plane = 0; plane < kPlanes; ++plane) {
      const int side = cell_side(plane);
      const int block_shift = __builtin_ctz(kBlockCells * side);
      for (int y = cell_y * side; y < (cell_y + 1) * side; ++y) {
        for (int x = 0; x < args.picture.plane_width(plane); x += kCellSize) {
          if (skips[x >> block_shift] != 0)
            args.picture.run<kCellSize>(plane, x, y) = skipped_run<kCellSize>(args.prediction, plane, x, y);
        }
      }
    }
  });
}

void move_blocks(Queue& queue, const MoveBlocksArgs& args) {
  const int columns = ceil_div(args.to.width, kBlockCells);
  const std::ptrdiff_t bytes = element_bytes(args.to.element);
  const std::ptrdiff_t cell_bytes = args.to.channels * bytes;
  for_each_position(queue, CellGrid{columns, args.to.height}, [&](int column, int y) {
    const int origin = args.origins[y / kBlockCells * columns + column];
    const int from_x = origin % columns * kBlockCells;
    const int from_y = origin / columns * kBlockCells + y % kBlockCells;
    const int cells = minimum(kBlockCells, args.to.width - column * kBlockCells);
    const int moved =
        origin >= 0 && args.from.contains(from_x, from_y) ? minimum(cells, args.from.width - from_x) : 0;
    char* const to = static_cast<char*>(args.to.data) + args.to.index(column * kBlockCells, y) * bytes;
    if (moved > 0)
      memcpy(to, static_cast<const char*>(args.from.data) + args.from.index(from_x, from_y) * bytes,
             moved * cell_bytes);
    memset(to + moved * cell_bytes, 0, (cells - moved) * cell_bytes);
  });
}

template <class Args>
void compute_each_cell(Queue& queue, const Args& args) {
  for_each_position(queue, args.grid(), [&](int x, int y) { args.compute(x, y); });
}

}  // namespace

void install_layers(KernelTable& table) {
  table.skip = {.predict = predict_skip_blocks, .move_blocks = move_blocks};
  table.layers = {.split = compute_each_cell, .join = compute_each_cell, .weigh = compute_each_cell};
}

}  // namespace nvc::NVC_ISA
