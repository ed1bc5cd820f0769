// Linear layers and pooling, one tile of positions at a time.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/parallel.h"

namespace nvc::NVC_ISA {
namespace {

struct Workspace {
  FloatTile input;
  FloatTile totals;
  QuantisedTile quantised;
};

// Positions of one row that share their weights.
struct Run {
  int x;
  int y;
  int stride;
  int count;

  [[nodiscard]] int column(int i) const { return x + i * stride; }
};

void read_input(const LinearInput& input, const Run& run, FloatTile& tile) {
  const TensorView tensor = input.tensor;
  const bool absolute = input.absolute;
  for (int i = 0; i < run.count; ++i) {
    const std::ptrdiff_t at = input.index_for(run.column(i), run.y);
    for (int k = 0; k < tensor.channels; k += kFloatLanes) {
      const Floats values = at < 0 ? Floats{} : load_channels(tensor, at + k);
      store_vector(tile.values + row_offset(i, tensor.channels) + k,
                   absolute ? Math<Floats>::abs(values) : values);
    }
  }
}

void start_totals(const LinearArgs& args, const Run& run, FloatTile& totals) {
  const TensorView addend = args.addend;
  const int outputs = args.output.channels;
  const float* bias = args.bias + args.first_row(run.x, run.y);
  const float* condition = args.condition;
  for (int i = 0; i < run.count; ++i) {
    const std::ptrdiff_t at = args.output.index(run.column(i), run.y);
    for (int n = 0; n < outputs; n += kFloatLanes) {
      Floats total = load_floats(bias + n);
      if (condition != nullptr) total += load_floats(condition + n);
      if (addend.data != nullptr) total += load_channels(addend, at + n);
      store_vector(totals.values + row_offset(i, outputs) + n, total);
    }
  }
  clear_spare_rows(totals, run.count, outputs);
}

void write_output(const TensorView output, const Run& run, const FloatTile& totals) {
  for (int i = 0; i < run.count; ++i) {
    const std::ptrdiff_t at = output.index(run.column(i), run.y);
    for (int n = 0; n < output.channels; n += kFloatLanes) {
      store_channels(output, at + n,
                     limit_activation(load_floats(totals.values + row_offset(i, output.channels) + n)));
    }
  }
}

void add_quantised_product(Workspace& work, int rows, int depth, const MatrixView& matrix, int first_row,
                           int outputs) {
  quantise_tile(work.input, rows, depth, work.quantised);
  accumulate_product(work.quantised, rows, depth, matrix, first_row, outputs, work.totals);
}

constexpr int kFloatPanelRows = kFloatLanes == 16 ? 12 : 6;

// kFloatPanelRows positions by two vectors of outputs, all in registers.
void add_float_panel(const float* input, int depth, const float* weights, float* totals, int outputs) {
  Floats sums[kFloatPanelRows][2];
#pragma GCC unroll 12
  for (int row = 0; row < kFloatPanelRows; ++row) {
    sums[row][0] = load_floats(totals + row_offset(row, outputs));
    sums[row][1] = load_floats(totals + row_offset(row, outputs) + kFloatLanes);
  }
  for (int k = 0; k < depth; ++k) {
    const Floats low = load_floats(weights + float_weight_index(0, k, depth));
    const Floats high = load_floats(weights + float_weight_index(kFloatLanes, k, depth));
#pragma GCC unroll 12
    for (int row = 0; row < kFloatPanelRows; ++row) {
      const Floats value = splat(input[row_offset(row, depth) + k]);
      sums[row][0] = Math<Floats>::fma(value, low, sums[row][0]);
      sums[row][1] = Math<Floats>::fma(value, high, sums[row][1]);
    }
  }
#pragma GCC unroll 12
  for (int row = 0; row < kFloatPanelRows; ++row) {
    store_vector(totals + row_offset(row, outputs), sums[row][0]);
    store_vector(totals + row_offset(row, outputs) + kFloatLanes, sums[row][1]);
  }
}

void add_float_product(Workspace& work, int rows, int depth, const MatrixView& matrix, int first_row,
                       int outputs) {
  clear_spare_rows(work.input, rows, depth);
  for (int n = 0; n < outputs; n += 2 * kFloatLanes) {
    const float* weights =
        static_cast<const float*>(matrix.weights) + float_weight_index(first_row + n, 0, depth);
    for (int row = 0; row < rows; row += kFloatPanelRows) {
      add_float_panel(work.input.values + row_offset(row, depth), depth, weights,
                      work.totals.values + row_offset(row, outputs) + n, outputs);
    }
  }
}

template <auto AddProduct>
void linear(Queue& queue, const LinearArgs& args) {
  const int width = args.output.width;
  const int stride = args.phases == 1 ? 1 : 2;
  parallel_for(queue, args.output.height, [&](int y) {
    auto& work = *static_cast<Workspace*>(thread_scratch(sizeof(Workspace)));
    for (int left = 0; left < width; left += kTileRows * stride) {
      for (int x = left; x < minimum(left + stride, width); ++x) {
        const Run run{x, y, stride, minimum(kTileRows, ceil_div(width - x, stride))};
        start_totals(args, run, work.totals);
        for (int i = 0; i < args.input_count; ++i) {
          const LinearInput& input = args.inputs[i];
          read_input(input, run, work.input);
          AddProduct(work, run.count, input.tensor.channels, input.matrix, args.first_row(x, y),
                     args.output.channels);
        }
        write_output(args.output, run, work.totals);
      }
    }
  });
}

void pool(Queue& queue, const PoolArgs& args) {
  const TensorView& input = args.input;
  for_each_position(queue, args.output, [&](int x, int y) {
    const int columns = minimum(args.size, input.width - x * args.size);
    const int rows = minimum(args.size, input.height - y * args.size);
    for (int c = 0; c < input.channels; c += kFloatLanes) {
      Floats sum{};
      for (int row = 0; row < rows; ++row) {
        const std::ptrdiff_t first = input.index(x * args.size, y * args.size + row) + c;
        for (int i = 0; i < columns; ++i) sum += load_channels(input, first + row_offset(i, input.channels));
      }
      store_channels(args.output, args.output.index(x, y) + c, sum / static_cast<float>(columns * rows));
    }
  });
}

}  // namespace

void install_linear(KernelTable& table) {
  table.network.linear = linear<add_quantised_product>;
  table.network.float_linear = linear<add_float_product>;
  table.network.pool = pool;
}

}  // namespace nvc::NVC_ISA
