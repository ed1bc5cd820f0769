// Halving and doubling, on 32 samples of a row at a time. The reference takes what is left at the edges.
#include "kernels/picture/resampling.h"

#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/motion_strip.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

template <class Filter>
NVC_INLINE StripSums filtered_along(const Sample* source, int phase) {
  return TapPairs<Filter, StripRow>(phase).apply(
      [&](int tap) { return load_vector<StripRow>(source + Filter::first_tap(phase) + tap); });
}

NVC_INLINE void double_across(const Sample* source, Sample* to) {
  const auto samples = [&](int phase) {
    return limit_samples(merge_even_and_odd(filtered_along<Doubling>(source, phase),
                                            filtered_along<Doubling>(source + 1, phase)));
  };
  const StripRow even = samples(0);
  const StripRow odd = samples(1);
  store_vector(to, shuffle<kStripLanes, in_turn<kStripLanes, 0>>(even, odd));
  store_vector(to + kStripLanes, shuffle<kStripLanes, in_turn<kStripLanes, kStripLanes / 2>>(even, odd));
}

NVC_INLINE void halve_across(const Sample* source, Sample* to) {
  for (int x = 0; x < 2 * kStripLanes; x += kStripLanes, source += std::ptrdiff_t{2} * kStripLanes) {
    const StripSums low = filtered_along<Halving>(source, 0);
    const StripSums high = filtered_along<Halving>(source + kStripLanes, 0);
    store_vector(to + x,
                 limit_samples(merge_even_and_odd(shuffle<kStripLanes / 2, every_other<0>>(low, high),
                                                  shuffle<kStripLanes / 2, every_other<1>>(low, high))));
  }
}

template <class Filter>
void resample_row(const ResampleArgs& args, int row) {
  constexpr int kStep = 2 * kStripLanes;
  const ResampleArgs::Row place = args.row_at(row);
  const int phase = place.y % Filter::kPhases;
  const int extent = plane_extent(args.extent, place.plane);
  const Sample* rows[Filter::kTaps];
  for (int tap = 0; tap < Filter::kTaps && !args.across; ++tap)
    rows[tap] = args.from.row(place.plane, clamped(first_source<Filter>(place.y) + tap, 0, extent - 1));
  Sample* const to = args.to.row(place.plane, place.y);
  for (int x = 0; x < args.to.plane_width(place.plane); x += kStep) {
    const bool passes_edge =
        first_source<Filter>(x) < 0 || first_source<Filter>(x + kStep - 1) + Filter::kTaps > extent;
    if (x + kStep > args.to.plane_width(place.plane) || (args.across && passes_edge)) {
      for (int at = x; at < x + kStep; at += ResampleArgs::kRun) args.compute(at / ResampleArgs::kRun, row);
    } else if (args.across) {
      const Sample* const source =
          args.from.row(place.plane, place.y) + x / Filter::kPhases * Filter::kStride;
      args.doubles ? double_across(source, to + x) : halve_across(source, to + x);
    } else {
      const TapPairs<Filter, StripRow> taps(phase);
      for (int at = x; at < x + kStep; at += kStripLanes) {
        const auto line = [&](int tap) { return load_vector<StripRow>(rows[tap] + at); };
        const auto low = [&](int tap) { return interleave_low(line(tap), line(tap + 1)); };
        const auto high = [&](int tap) { return interleave_high(line(tap), line(tap + 1)); };
        store_vector(to + at, limit_samples(pack_sums(taps.apply(low), taps.apply(high))));
      }
    }
  }
}

void resample(Queue& queue, const ResampleArgs& shared_args) {
  parallel_for(queue, shared_args.grid().height / kCellSize, [&](int band) {
    const ResampleArgs args = shared_args;  // a copy that the stores cannot alias
    for (int row = band * kCellSize; row < (band + 1) * kCellSize; ++row)
      args.doubles ? resample_row<Doubling>(args, row) : resample_row<Halving>(args, row);
  });
}

}  // namespace

void install_resampling(KernelTable& table) { table.layers.resample = resample; }

}  // namespace nvc::NVC_ISA
