// Int8 linear layers, one tile of positions at a time.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/int8_product.h"
#include "kernels/cpu/simd/linear_runs.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

struct Workspace {
  FloatTile totals;
  QuantisedTile quantised;
  RowPeaks peaks;
  float offsets[kMaxChannels];
};

template <class Value, bool kAbsolute>
struct InputRows {
  const Value* const* rows;

  [[nodiscard]] NVC_INLINE Floats load(int row, int channel) const {
    Floats values;
    if constexpr (sizeof(Value) == sizeof(float)) {
      values = load_floats(rows[row] + channel);
    } else {
      values = load_bf16(rows[row] + channel);
    }
    return kAbsolute ? Math<Floats>::abs(values) : values;
  }
};

template <class Value>
void quantise_input(const LinearInput& input, const Run& run, Workspace& work) {
  const int depth = input.tensor.channels;
  const Value* rows[kTileRows];
  const InputRows<Value, false> source{rows};
  work.peaks.clear();
  for (int row = 0; row < run.count; ++row) {
    rows[row] = input_row<Value>(input, run, row);
    Floats even{};
    Floats odd{};
    for (int k = 0; k < depth; k += 2 * kFloatLanes) {
      even = larger_magnitude(even, source.load(row, k));
      odd = larger_magnitude(odd, source.load(row, k + kFloatLanes));
    }
    work.peaks.rows[row] = Math<Floats>::max(even, odd);
  }
  if (input.absolute) {
    work.quantised.quantise(InputRows<Value, true>{rows}, work.peaks, run.count, depth);
  } else {
    work.quantised.quantise(source, work.peaks, run.count, depth);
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
    if (run.same_input) {
      work.quantised.rows = run.count;
    } else {
      (input.tensor.element == Element::kFloat ? quantise_input<float> : quantise_input<Bf16>)(input, run,
                                                                                               work);
    }
    sum.add(i, work.quantised, {input.matrix, args.first_row(run.x, run.y), outputs}, prefetcher);
  }
}

void linear(Queue& queue, const LinearArgs& args) {
  const LinearTasks tasks(args);
  parallel_for(queue, tasks.count(), [&](int task) {
    [[maybe_unused]] const ProductScope scope;
    auto& work = *static_cast<Workspace*>(thread_scratch(sizeof(Workspace)));
    tasks.for_each_run(
        task, [&](const Run& run, Prefetcher& prefetcher) { run_tile(args, run, prefetcher, work); });
  });
}

}  // namespace

void install_linear(KernelTable& table) { table.network.linear = linear; }

}  // namespace nvc::NVC_ISA
