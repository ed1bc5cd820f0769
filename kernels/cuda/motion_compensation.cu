// Each thread compensates one patch for one side.
#include <type_traits>

#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/luma_taps.cuh"

namespace nvc::cuda {
namespace {

// A warp covers few tiles, because it takes as many rounds as the tile with the most vectors.
constexpr int kPatchesAcross = 8;
constexpr int kPatchesDown = 16;

// Loads and multiplies samples in aligned pairs.
struct LumaPredictor {
  static constexpr int kSpan = kPatch + LumaFilter::kTaps - 1;

  static __device__ __forceinline__ Patch predict(const SamplePlane& plane, int left, int top,
                                                  const Displacement& moved) {
    const int first = left + first_tap_of<LumaFilter>(moved.x);
    const int even = first & ~1;
    const PackedTaps across(fraction_of<LumaFilter>(moved.x));
    int filtered[kSpan][kPatch];
    const auto filter_rows = [&](const auto& pair_at) {
#pragma unroll
      for (int y = 0; y < kSpan; ++y) {
        const auto* row =
            reinterpret_cast<const unsigned*>(plane.clamped_row(top + first_tap_of<LumaFilter>(moved.y) + y));
        unsigned pairs[kRowPairs];
#pragma unroll
        for (int i = 0; i < kRowPairs; ++i) pairs[i] = pair_at(row, i);
        filter_row(pairs, first & 1, across, filtered[y]);
      }
    };
    if (even >= 0 && even + 2 * kRowPairs <= plane.width) {
      filter_rows([&](const unsigned* row, int i) { return __ldg(row + even / 2 + i); });
    } else {
      filter_rows(
          [&](const unsigned* row, int i) { return ClampedPair(even + 2 * i, plane.width).load(row); });
    }
    const PackedTaps down(fraction_of<LumaFilter>(moved.y));
    Patch patch;
#pragma unroll
    for (int i = 0; i < kPatch * kPatch; ++i) {
      const int sum = filter_column(filtered + i / kPatch, i % kPatch, down, kHalfTap);
      patch.at[i / kPatch][i % kPatch] = clamped(sum >> LumaFilter::kTapBits, 0, kSampleMax);
    }
    return patch;
  }
};

// Luma patches lie wholly inside their plane.
__device__ __forceinline__ void compensate_luma(const CompensateArgs& args, const PatchPlace& place) {
  const Patch sums =
      overlap_patch<LumaFilter, LumaPredictor>(args, place, place.column * kPatch, place.row * kPatch);
  const SamplePlane out = plane_of(place.l1_side ? args.from_l1 : args.from_l0, place.picture, 0);
#pragma unroll
  for (int y = 0; y < kPatch; ++y) {
    const auto sample = [&](int x) { return rounding_shift(sums.at[y][x], kOverlapBits<LumaFilter>); };
    reinterpret_cast<uint2*>(out.clamped_row(place.row * kPatch + y))[place.column] = {
        pair_of(sample(0), sample(1)), pair_of(sample(2), sample(3))};
  }
}

template <class Filter, int kFirstPlane, int kPlanes>
__global__ void __launch_bounds__(kPatchesAcross* kPatchesDown)
    compensate_kernel(const __grid_constant__ CompensateArgs args) {
  const auto layer = static_cast<int>(blockIdx.x % (2 * kPlanes));
  const PatchPlace place{
      .picture = static_cast<int>(blockIdx.z),
      .l1_side = layer % 2 != 0,
      .plane = kFirstPlane + layer / 2,
      .column = static_cast<int>(blockIdx.x / (2 * kPlanes) * kPatchesAcross + threadIdx.x),
      .row = static_cast<int>(blockIdx.y * kPatchesDown + threadIdx.y)};
  if (place.column < patches_along<Filter>(args.l0.plane_width(kFirstPlane)) &&
      place.row < patches_along<Filter>(args.l0.plane_height(kFirstPlane))) {
    if constexpr (std::is_same_v<Filter, LumaFilter>) {
      compensate_luma(args, place);
    } else {
      compensate_patch<Filter>(args, place);
    }
  }
}

template <class Filter, int kFirstPlane, int kPlanes>
void compensate_planes(Queue& queue, const CompensateArgs& args) {
  const int columns = ceil_div(patches_along<Filter>(args.l0.plane_width(kFirstPlane)), kPatchesAcross);
  const int rows = ceil_div(patches_along<Filter>(args.l0.plane_height(kFirstPlane)), kPatchesDown);
  launch(queue, compensate_kernel<Filter, kFirstPlane, kPlanes>,
         {dim3(columns * 2 * kPlanes, rows, args.count), dim3(kPatchesAcross, kPatchesDown)}, args);
}

void compensate(Queue& queue, const CompensateArgs& args) {
  compensate_planes<LumaFilter, 0, 1>(queue, args);
  compensate_planes<ChromaFilter, 1, 2>(queue, args);
}

}  // namespace

void install_motion_compensation(KernelTable& table) { table.motion.compensate = compensate; }

}  // namespace nvc::cuda
