// The definition of trellis decoding, its product and search, and the Hadamard rotation.
#include "kernels/ops/reference/install.h"

namespace nvc::ops::reference {
namespace {

void pack(Queue& queue, const TrellisMatrix& matrix, std::int32_t* fault) {
  parallel_for(queue, matrix.layout.tiles(), [&](int tile) {
    for (int step = 0; step < matrix.layout.steps(); ++step) {
      if (!matrix.leads_on(tile, step)) raise_fault(*fault);
    }
    for (int byte = 0; byte < 2 * matrix.layout.tile_words(); ++byte) matrix.pack_byte(tile, byte);
  });
}

void unpack(Queue& queue, const TrellisMatrix& matrix) {
  parallel_for(queue, matrix.layout.tiles(), [&](int tile) {
    for (int step = 0; step < matrix.layout.steps(); ++step) matrix.unpack_state(tile, step);
  });
}

void decode(Queue& queue, const TrellisMatrix& matrix, void* weights, DType type) {
  const int columns = matrix.layout.columns;
  parallel_for(queue, matrix.layout.rows, [&](int row) {
    for (int column = 0; column < columns; ++column)
      store_element(weights, type, row_offset(row, columns) + column, matrix.weight(row, column));
  });
}

void multiply(Queue& queue, const TrellisProductArgs& args) {
  const TrellisLayout& layout = args.matrix.layout;
  parallel_for(queue, layout.rows, [&](int row) {
    for (int input = 0; input < args.batch; ++input) {
      float sum = 0;
      for (int column = 0; column < layout.columns; ++column)
        sum += args.matrix.weight(row, column) *
               load_element(args.x, args.x_type, row_offset(input, layout.columns) + column);
      args.out[row_offset(input, layout.rows) + row] = sum;
    }
  });
}

void search(Queue& queue, const TrellisSearchArgs& args) {
  parallel_for(queue, args.workers, [&](int worker) {
    args.run_worker(worker,
                    [&](const float* target, const float* before, float* after, std::uint8_t* chosen) {
                      for (int tail = 0; tail < args.tails(); ++tail)
                        args.relax(target, before, after, chosen, tail);
                    });
  });
}

void hadamard(Queue& queue, const HadamardArgs& args) {
  parallel_for(queue, args.segments, [&](int segment) {
    float* values = args.scratch + row_offset(segment, args.size);
    for (int at = 0; at < args.size; ++at) values[at] = args.read(segment, at);
    for (int span = 1; span < args.block(); span *= 2) butterfly_level(values, args.size, span);
    for (int at = 0; at < args.size; ++at) args.write(segment, at, values);
  });
}

}  // namespace

void install_trellis(OpTable& table) { table.trellis = {pack, unpack, decode, multiply, search, hadamard}; }

}  // namespace nvc::ops::reference
