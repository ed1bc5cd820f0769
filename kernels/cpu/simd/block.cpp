// A whole block, one tile of positions at a time, so that the hidden layer stays in L1.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

struct Workspace {
  FloatTile hidden;
  FloatTile totals;
  QuantisedTile filtered;
  QuantisedTile activated;
  RowPeaks peaks;
};

struct Bias {
  const float* values;

  template <int kVectors>
  NVC_INLINE void load(int /*row*/, int channel, Floats (&vectors)[kVectors]) const {
    load_each(values + channel, vectors);
  }
};

// Stores function(total, what was there), and notes each row's peak.
template <Floats (*kFunction)(Floats, const float*)>
struct PeakedRows {
  TileRows rows;
  Floats* peaks;

  template <int kVectors>
  NVC_INLINE void store(int row, int channel, const Floats (&totals)[kVectors]) const {
    Floats peak = peaks[row];
    for (int v = 0; v < kVectors; ++v) {
      float* const to = rows.at(row, channel) + v * kFloatLanes;
      const Floats value = kFunction(totals[v], to);
      store_vector(to, value);
      peak = larger_magnitude(peak, value);
    }
    peaks[row] = peak;
  }
};

NVC_INLINE Floats unchanged(Floats total, const float* /*old*/) { return total; }
NVC_INLINE Floats activated(Floats total, const float* /*old*/) { return hardswish(total); }
NVC_INLINE Floats activated_pair(Floats total, const float* first) {
  // hard_wsilu(), with the clamp before the addition, where AVX-512 has one instruction for it.
  const auto activate = [](Floats x) { return x * (limit_magnitude(x, 0.5F) + 0.5F); };
  return activate(load_floats(first)) + activate(total);
}

// Slides a vector of channels along `count` positions from (x, y). Each column is loaded once and feeds three
// sums.
template <bool kDepthConv>
NVC_INLINE void depthwise(const BlockArgs& args, int x, int y, int c, int count, Workspace& work) {
  const TensorView input = kDepthConv ? args.mixed : args.input;
  const int channels = input.channels;
  Floats taps[3][3];
  const Bf16* rows[3];
  for (int row = 0; row < 3; ++row) {
    // Zero taps on some valid row stand for the padding.
    const bool inside = input.contains(x, y + row - 1);
    rows[row] = input.halves() + input.index(x, inside ? y + row - 1 : y) + c;
    for (int column = 0; column < 3; ++column) {
      taps[column][row] =
          inside ? load_floats(args.depthwise + row_offset(3 * column + row, channels) + c) : Floats{};
    }
  }
  Floats values[3] = {};
  const auto load_column = [&](int i) {
    for (int row = 0; row < 3; ++row) {
      values[row] = load_bf16(rows[row] + row_offset(i, channels));
      if constexpr (kDepthConv) values[row] = Math<Floats>::max(values[row], Floats{});
    }
  };
  const auto add_column = [&](Floats sum, int column) {
    for (int row = 0; row < 3; ++row) sum = Math<Floats>::fma(values[row], taps[column][row], sum);
    return sum;
  };
  const PeakedRows<unchanged> sink{{work.hidden.values, channels}, work.peaks.rows};
  if (x > 0) load_column(-1);
  Floats one_column = add_column(Floats{}, 0);
  load_column(0);
  const int with_right_neighbour = minimum(count, input.width - 1 - x);
  for (int i = 0; i < with_right_neighbour; ++i) {
    const Floats two_columns = add_column(one_column, 1);
    one_column = add_column(Floats{}, 0);
    load_column(i + 1);
    sink.store(i, c, {add_column(two_columns, 2)});
  }
  if (with_right_neighbour < count) sink.store(count - 1, c, {add_column(one_column, 1)});
}

template <bool kDepthConv>
void filter(const BlockArgs& args, int x, int y, int count, Workspace& work) {
  const int channels = args.input.channels;
  work.peaks.clear();
  for (int c = 0; c < channels; c += kFloatLanes) depthwise<kDepthConv>(args, x, y, c, count, work);
  work.filtered.quantise(TileRows{work.hidden.values, channels}, work.peaks, count, channels);
}

void run_tile(const BlockArgs& args, int x, int y, int count, Prefetcher& prefetcher, Workspace& work) {
  const int channels = args.input.channels;
  const TileRows hidden{work.hidden.values, channels};
  const ProductSum<TensorRows> sum{
      {args.input, x, y}, {work.totals.values, channels}, {args.output, x, y}, args.groups};
  filter<false>(args, x, y, count, work);
  for (int group = 0; group < args.groups; ++group) {
    const int first_row = group * channels;
    work.peaks.clear();
    multiply_tile(work.filtered, {args.expand, first_row, channels}, Bias{args.bias + first_row},
                  PeakedRows<activated>{hidden, work.peaks.rows}, prefetcher);
    work.activated.quantise(hidden, work.peaks, count, channels);
    sum.add(group, work.activated, {args.project, first_row, channels}, prefetcher);
  }
}

void run_depth_conv_tile(const BlockArgs& args, int x, int y, int count, Prefetcher& prefetcher,
                         Workspace& work) {
  const int channels = args.input.channels;
  const TileRows hidden{work.hidden.values, channels};
  const TileRows totals{work.totals.values, channels};
  filter<true>(args, x, y, count, work);
  work.peaks.clear();
  multiply_tile(work.filtered, {args.mix_out, 0, channels}, TensorRows{args.input, x, y},
                PeakedRows<unchanged>{totals, work.peaks.rows}, prefetcher);
  work.filtered.quantise(totals, work.peaks, count, channels);
  const ProductSum<TileRows> sum{totals, totals, {args.output, x, y}, args.groups};
  for (int group = 0; group < args.groups; ++group) {
    const int first = 2 * group * channels;
    const int second = first + channels;
    multiply_tile(work.filtered, {args.expand, first, channels}, Bias{args.bias + first}, hidden, prefetcher);
    work.peaks.clear();
    multiply_tile(work.filtered, {args.expand, second, channels}, Bias{args.bias + second},
                  PeakedRows<activated_pair>{hidden, work.peaks.rows}, prefetcher);
    work.activated.quantise(hidden, work.peaks, count, channels);
    sum.add(group, work.activated, {args.project, group * channels, channels}, prefetcher);
  }
}

void run_row(const BlockArgs& args, int y, bool follows_row_above, Workspace& work) {
  const TensorView& input = args.input;
  const bool is_depth_conv = args.is_depth_conv();
  const int products = is_depth_conv ? 3 * args.groups + 1 : 2 * args.groups;
  for (int x = 0; x < input.width; x += kTileRows) {
    const int count = minimum(kTileRows, input.width - x);
    Prefetcher prefetcher;
    prefetcher.add(args.output, x + count, y, kTileRows);
    if (is_depth_conv) prefetcher.add(input, x + count, y, kTileRows);
    for (int row = follows_row_above ? y + 1 : maximum(y - 1, 0); row <= y + 1; ++row)
      prefetcher.add(is_depth_conv ? args.mixed : input, x + count + 1, row, kTileRows);
    prefetcher.spread_over(products * product_steps(count, input.channels, input.channels));
    (is_depth_conv ? run_depth_conv_tile : run_tile)(args, x, y, count, prefetcher, work);
  }
}

void block(Queue& queue, const BlockArgs& args) {
  // The second row of a task finds most of its inputs in the thread's own cache.
  constexpr int kTaskRows = 2;
  parallel_for(queue, ceil_div(args.input.height, kTaskRows), [&](int task) {
    [[maybe_unused]] const ProductScope scope;
    auto& work = *static_cast<Workspace*>(thread_scratch(sizeof(Workspace)));
    const int top = task * kTaskRows;
    for (int y = top; y < minimum(top + kTaskRows, args.input.height); ++y) run_row(args, y, y > top, work);
  });
}

}  // namespace

void install_block(KernelTable& table) { table.network.block = block; }

}  // namespace nvc::NVC_ISA
