// Linear layers with float weights, one tile of positions at a time.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/linear_runs.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

// A panel's sums stay in registers.
constexpr int kPanelRows = kFloatLanes == 8 ? 6 : 12;
constexpr int kPanelColumns = 2 * kFloatLanes;
static_assert(kTileRows % kPanelRows == 0);

// All inputs side by side. Rows lie a fixed distance apart, so that one register addresses them all. The
// padding spreads them over the cache's sets.
constexpr std::ptrdiff_t kInputPitch = kMaxLinearDepth + 16;

struct Workspace {
  alignas(64) float inputs[kTileRows * kInputPitch];
  FloatTile totals;
  float offsets[kMaxChannels];
};

// Panels are whole, so the last position is repeated: stale bits could be slow denormals.
int padded_rows(const Run& run) { return round_up(run.count, kPanelRows); }

void read_input(const LinearInput& input, const Run& run, float* to) {
  const float* rows[kTileRows];
  find_input_rows(input, run, rows);
  for (int row = 0; row < padded_rows(run); ++row)
    memcpy(to + row * kInputPitch, rows[minimum(row, run.count - 1)], sizeof(float) * input.tensor.channels);
}

[[gnu::noinline]] void add_panel(const float* input, int depth, const float* weights, const TileRows totals,
                                 Trickle trickle) {
  Floats sums[kPanelRows][2];
#pragma GCC unroll 12
  for (int row = 0; row < kPanelRows; ++row) totals.load(row, 0, sums[row]);
  int k = 0;
  do {
    trickle.step();
    const Floats low = load_floats(weights + float_weight_index(0, k, depth));
    const Floats high = load_floats(weights + float_weight_index(kFloatLanes, k, depth));
#pragma GCC unroll 12
    for (int row = 0; row < kPanelRows; ++row) {
      const Floats value = splat(input[row * kInputPitch + k]);
      sums[row][0] = Math<Floats>::fma(value, low, sums[row][0]);
      sums[row][1] = Math<Floats>::fma(value, high, sums[row][1]);
    }
  } while (++k < depth);
#pragma GCC unroll 12
  for (int row = 0; row < kPanelRows; ++row) totals.store(row, 0, sums[row]);
}

template <class Source, class Sink>
NVC_INLINE void copy_row(const Source& source, int from, const Sink& sink, int to, int channels) {
  for (int n = 0; n < channels; n += kPanelColumns) {
    Floats vectors[2];
    source.load(from, n, vectors);
    sink.store(to, n, vectors);
  }
}

void run_tile(const LinearArgs& args, const Run& run, Prefetcher& prefetcher, Workspace& work) {
  const int outputs = args.output.channels;
  const int rows = padded_rows(run);
  const TileRows totals{work.totals.values, outputs};
  const RunStart start(args, run, work.offsets);
  for (int row = 0; row < rows; ++row) copy_row(start, minimum(row, run.count - 1), totals, row, outputs);
  int total_depth = 0;
  for (int i = 0; i < args.input_count; ++i) total_depth += args.inputs[i].tensor.channels;
  prefetcher.spread_over(total_depth * outputs / kPanelColumns * rows / kPanelRows);
  float* columns = work.inputs;
  for (int i = 0; i < args.input_count; ++i) {
    const LinearInput& input = args.inputs[i];
    const int depth = input.tensor.channels;
    if (!run.repeats(input)) read_input(input, run, columns);
    for (int n = 0; n < outputs; n += kPanelColumns) {
      const float* weights = static_cast<const float*>(input.matrix.weights) +
                             float_weight_index(args.first_row(run.x, run.y) + n, 0, depth);
      for (int row = 0; row < rows; row += kPanelRows) {
        add_panel(columns + row * kInputPitch, depth, weights, {totals.at(row, n), outputs},
                  prefetcher.take(depth));
      }
    }
    columns += depth;
  }
  const TensorRows output(args.output, run.x, run.y, run.stride);
  for (int row = 0; row < run.count; ++row) copy_row(totals, row, output, row, outputs);
}

void float_linear(Queue& queue, const LinearArgs& args) {
  const LinearTasks tasks(args);
  parallel_for(queue, tasks.count(), [&](int task) {
    auto& work = *static_cast<Workspace*>(thread_scratch(sizeof(Workspace)));
    tasks.for_each_run(
        task, [&](const Run& run, Prefetcher& prefetcher) { run_tile(args, run, prefetcher, work); });
  });
}

}  // namespace

void install_float_linear(KernelTable& table) { table.network.float_linear = float_linear; }

}  // namespace nvc::NVC_ISA
