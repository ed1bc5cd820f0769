// Int8 linear layers, one tile of positions at a time.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/cpu/simd/linear_runs.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

struct Workspace {
  FloatTile totals;
  QuantisedTile inputs[kMaxLinearInputs];
  RowPeaks peaks;
  float offsets[kMaxChannels];
};

template <class Value, bool kAbsolute>
struct InputRows {
  const Value* const* rows;

  template <int kVectors>
  NVC_INLINE void load(int row, int channel, Floats (&vectors)[kVectors]) const {
    load_each(rows[row] + channel, vectors);
    for (Floats& vector : vectors) vector = kAbsolute ? Math<Floats>::abs(vector) : vector;
  }
};

// Lanes that together hold the largest magnitude.
NVC_INLINE Floats peak_of(const float* values, int count) {
  Floats peaks[2] = {};
  for (int k = 0; k < count; k += 2 * kFloatLanes) {
    for (int v = 0; v < 2; ++v)
      peaks[v] = larger_magnitude(peaks[v], load_floats(values + k + v * kFloatLanes));
  }
  return Math<Floats>::max(peaks[0], peaks[1]);
}

// Without their signs, floats are ordered as their bits are.
NVC_INLINE Floats peak_of(const Bf16* values, int count) {
  Words peaks{};
  for (int k = 0; k < count; k += 2 * kFloatLanes)
    peaks = maximum(peaks, load_vector<Words>(values + k) & 0x7FFF);
  return Floats(maximum(Ints(peaks) << 16, Ints(peaks) & ~0xFFFF));
}

template <class Value>
void quantise_input(const LinearInput& input, const Run& run, RowPeaks& peaks, QuantisedTile& quantised) {
  const int depth = input.tensor.channels;
  const Value* rows[kTileRows];
  find_input_rows(input, run, rows);
  for (int row = 0; row < run.count; ++row) peaks.rows[row] = peak_of(rows[row], depth);
  if (input.absolute) {
    quantised.quantise(InputRows<Value, true>{rows}, peaks, run.count, depth);
  } else {
    quantised.quantise(InputRows<Value, false>{rows}, peaks, run.count, depth);
  }
}

void run_tile(const LinearArgs& args, const Run& run, Prefetcher& prefetcher, Workspace& work) {
  const int outputs = args.output.channels;
  int steps = 0;
  for (int i = 0; i < args.input_count; ++i)
    steps += product_steps(run.count, args.inputs[i].tensor.channels, outputs);
  prefetcher.spread_over(steps);

  const ProductSum<RunStart> sum{{args, run, work.offsets},
                                 {work.totals.values, outputs},
                                 {args.output, run.x, run.y, run.stride},
                                 args.input_count};
  for (int i = 0; i < args.input_count; ++i) {
    const LinearInput& input = args.inputs[i];
    QuantisedTile& quantised = work.inputs[i];
    if (run.repeats(input)) {
      quantised.rows = run.count;
    } else {
      (input.tensor.element == Element::kFloat ? quantise_input<float>
                                               : quantise_input<Bf16>)(input, run, work.peaks, quantised);
    }
    sum.add(i, quantised, {input.matrix, args.first_row(run.x, run.y), outputs}, prefetcher);
  }
}

void linear(Queue& queue, const LinearArgs& args) {
  const LinearTasks tasks(args);
  parallel_for(queue, tasks.count(), [&](int task) {
    [[maybe_unused]] const ProductScope scope;
    auto& work = *static_cast<Workspace*>(thread_scratch(sizeof(Workspace)));
    work.peaks.clear();
    tasks.for_each_run(
        task, [&](const Run& run, Prefetcher& prefetcher) { run_tile(args, run, prefetcher, work); });
  });
}

}  // namespace

void install_linear(KernelTable& table) { table.network.linear = linear; }

}  // namespace nvc::NVC_ISA
