// A whole block, one tile of positions at a time, so that the hidden layer stays in L1.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/parallel.h"

namespace nvc::NVC_ISA {
namespace {

// A task walks this many grid rows down one column of tiles, and so reads most inputs from its own cache.
constexpr int kTaskRows = 8;

struct Workspace {
  FloatTile hidden;
  FloatTile totals;
  QuantisedTile filtered;
  QuantisedTile activated;
};

struct Activate {
  const float* bias;
  float* hidden;
  int stride;

  [[nodiscard]] NVC_INLINE Floats start(int /*row*/, int channel) const {
    return load_floats(bias + channel);
  }
  NVC_INLINE void finish(int row, int channel, Floats total) const {
    store_vector(hidden + row_offset(row, stride) + channel, hardswish(total));
  }
};

// Slides a vector of channels along `count` positions from (x, y). Each column is loaded once and feeds three
// sums; its middle value also starts the position's total.
NVC_INLINE void depthwise(const BlockArgs& args, int x, int y, int c, int count, Workspace& work) {
  const TensorView input = args.input;
  const int channels = input.channels;
  Floats taps[3][3];
  const Bf16* rows[3];
  for (int row = 0; row < 3; ++row) {
    // Zero taps on some valid row stand for the padding.
    const bool inside = input.contains(x, y + row - 1);
    rows[row] = input.halves() + input.index(0, inside ? y + row - 1 : y) + c;
    for (int column = 0; column < 3; ++column) {
      taps[column][row] =
          inside ? load_floats(args.depthwise + row_offset(3 * column + row, channels) + c) : Floats{};
    }
  }
  Floats values[3];
  const auto load_column = [&](int column) {
    const bool inside = column >= 0 && column < input.width;
    for (int row = 0; row < 3; ++row) {
      values[row] = inside ? load_bf16(rows[row] + row_offset(column, channels)) : Floats{};
    }
  };
  const auto add_column = [&](Floats sum, int column) {
    for (int row = 0; row < 3; ++row) sum = Math<Floats>::fma(values[row], taps[column][row], sum);
    return sum;
  };
  load_column(x - 1);
  Floats one_column = add_column(Floats{}, 0);
  load_column(x);
  for (int i = 0; i < count; ++i) {
    const Floats two_columns = add_column(one_column, 1);
    one_column = add_column(Floats{}, 0);
    store_vector(work.totals.values + row_offset(i, channels) + c, values[1]);
    load_column(x + i + 1);
    store_vector(work.hidden.values + row_offset(i, channels) + c, add_column(two_columns, 2));
  }
}

// Asks for share `part` of `parts` of a run of positions.
void prefetch_run(const TensorView& tensor, int x, int y, int count, int part, int parts) {
  if (y >= tensor.height) return;
  const Bf16* run = tensor.halves() + tensor.index(x, y);
  const int size = count * tensor.channels;
  for (int at = size * part / parts; at < size * (part + 1) / parts; at += 32)
    __builtin_prefetch(run + at, 0, 2);
}

void run_tile(const BlockArgs& args, int x, int y, int count, Workspace& work) {
  const int channels = args.input.channels;
  for (int c = 0; c < channels; c += kFloatLanes) depthwise(args, x, y, c, count, work);
  clear_spare_rows(work.totals, count, channels);
  quantise_tile(work.hidden, count, channels, work.filtered);
  for (int group = 0; group < args.groups; ++group) {
    const int first_row = group * channels;
    prefetch_run(args.input, x, y + 2, count, group, args.groups);
    multiply_tile(work.filtered, count, channels, args.expand, first_row, channels,
                  Activate{args.bias + first_row, work.hidden.values, channels});
    quantise_tile(work.hidden, count, channels, work.activated);
    prefetch_run(args.output, x, y, count, group, args.groups);
    accumulate_product(work.activated, count, channels, args.project, first_row, channels, work.totals);
  }
  Bf16* output = args.output.halves() + args.output.index(x, y);
  for (int at = 0; at < count * channels; at += kFloatLanes) {
    store_bf16(output + at, limit_activation(load_floats(work.totals.values + at)));
  }
}

void block(Queue& queue, const BlockArgs& args) {
  const int width = args.input.width;
  const int height = args.input.height;
  const int columns = ceil_div(width, kTileRows);
  parallel_for(queue, columns * ceil_div(height, kTaskRows), [&](int task) {
    auto& work = *static_cast<Workspace*>(thread_scratch(sizeof(Workspace)));
    const int x = task % columns * kTileRows;
    const int top = task / columns * kTaskRows;
    for (int y = top; y < minimum(top + kTaskRows, height); ++y)
      run_tile(args, x, y, minimum(kTileRows, width - x), work);
  });
}

}  // namespace

void install_block(KernelTable& table) { table.network.block = block; }

}  // namespace nvc::NVC_ISA
