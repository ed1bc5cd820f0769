// The search's quarter-pel planes. A thread takes four columns of a band of rows, at one fraction across.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/luma_taps.cuh"
#include "kernels/search/pyramid.h"

namespace nvc::cuda {
namespace {

constexpr int kFractions = 1 << LumaFilter::kFractionBits;
constexpr int kBandRows = 16;
constexpr int kExtraRows = LumaFilter::kTaps - 1;
static_assert(kPictureAlignment % kBandRows == 0 && 2 * kSearchBorder % kBandRows == 0);

// Rounding to a sample and then to a byte is one rounding with both halves added.
constexpr int kByteShift = LumaFilter::kTapBits + kSampleToByteBits;
constexpr int kBothHalves = kHalfTap + (1 << (kByteShift - 1));

__device__ __forceinline__ unsigned saturated_bytes(const int (&sums)[kPatch]) {
  const auto shift_in = [](unsigned word, int low, int high) {
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
        : "+r"(word)
        : "r"(high >> kByteShift), "r"(low >> kByteShift));
    return word;
  };
  return shift_in(shift_in(0, sums[2], sums[3]), sums[0], sums[1]);
}

__global__ void __launch_bounds__(kFractions* kWarp)
    interpolate_kernel(const __grid_constant__ InterpolateArgs args) {
  const int picture = blockIdx.z / kSearchRoles;
  const auto role = static_cast<SearchRole>(blockIdx.z % kSearchRoles);
  const int left = (blockIdx.x * kWarp + threadIdx.x) * kPatch - kSearchBorder;
  const int top = blockIdx.y * kBandRows - kSearchBorder;
  const int fraction_x = threadIdx.y;
  const bool is_source = role == SearchRole::kSource;
  if (left >= args.planes.width + kSearchBorder || !searches(args.batch, picture, role) ||
      (is_source && fraction_x != 0))
    return;

  constexpr int kFirstTap = first_tap_of<LumaFilter>(0);
  static_assert(kFirstTap % 2 != 0);
  const SamplePlane plane = luma_of(args, picture, role);
  const PackedTaps across(fraction_x);
  ClampedPair sources[kRowPairs];
#pragma unroll
  for (int i = 0; i < kRowPairs; ++i) sources[i] = {left + kFirstTap - 1 + 2 * i, plane.width};

  int filtered[kBandRows + kExtraRows][kPatch];
  const int stride = args.planes.stride();
  std::uint8_t* const first = args.planes.origin(picture, role, fraction_x) + row_offset(top, stride) + left;
#pragma unroll
  for (int y = -kExtraRows; y < kBandRows; ++y) {
    const auto* row = reinterpret_cast<const unsigned*>(plane.clamped_row(top + kFirstTap + kExtraRows + y));
    unsigned pairs[kRowPairs];
#pragma unroll
    for (int i = 0; i < kRowPairs; ++i) pairs[i] = sources[i].load(row);
    filter_row(pairs, 1, across, filtered[kExtraRows + y]);
    if (y < 0) continue;
#pragma unroll
    for (int fraction_y = 0; fraction_y < kFractions; ++fraction_y) {
      int sums[kPatch];
#pragma unroll
      for (int x = 0; x < kPatch; ++x) {
        sums[x] = fraction_y == 0 ? filtered[y - kFirstTap][x] * (1 << LumaFilter::kTapBits) + kBothHalves
                                  : filter_column(filtered + y, x, PackedTaps(fraction_y), kBothHalves);
      }
      const unsigned bytes = saturated_bytes(sums);
      if (fraction_y == 0 || !is_source)
        *reinterpret_cast<unsigned*>(first + kFractions * fraction_y * args.planes.plane_bytes() +
                                     y * stride) = bytes;
    }
  }
}

void interpolate(Queue& queue, const InterpolateArgs& args) {
  const dim3 blocks(ceil_div(args.planes.width + 2 * kSearchBorder, kPatch * kWarp),
                    args.planes.rows() / kBandRows, args.batch.count * kSearchRoles);
  launch(queue, interpolate_kernel, {blocks, dim3(kWarp, kFractions)}, args);
}

}  // namespace

void install_motion_planes(KernelTable& table) { table.search.interpolate = interpolate; }

}  // namespace nvc::cuda
