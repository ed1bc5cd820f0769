// The steps of a block on one tile, whose hidden layer never leaves the SM.
//
// A thread block takes four patches of positions, a warp 32 of their channels, and a thread four channels of
// one patch. `Cores` is the instruction that multiplies.
#pragma once

#include "kernels/cuda/int8_product.cuh"

namespace nvc::cuda {

constexpr int kPatchWidth = 4;
constexpr int kTilePatches = 4;

// Low patches let more warps share an SM. The widest blocks cannot afford to load their weights that often.
template <int kChannels>
constexpr int kPatchHeight = kChannels == 256 ? 4 : 2;
template <int kChannels>
constexpr int kPatchSlots = kPatchWidth* kPatchHeight<kChannels>;
template <int kChannels>
constexpr int kTilePositions = kTilePatches* kPatchSlots<kChannels>;

// How a matrix is packed. These also name the kernels in a profile.
struct Dense {
  static constexpr bool kSparse = false;
};
struct Sparse2of4 {
  static constexpr bool kSparse = true;
};

template <int kChannels, class Form>
struct HalfStrip {
  static constexpr int kDepthOfStep = Form::kSparse ? 2 * kStepDepth : kStepDepth;
  static constexpr int kSteps = kChannels / kDepthOfStep;
  uint4 weights[kSteps];
  unsigned places[kSteps];

  __device__ __forceinline__ void load(const MatrixView& matrix, int first_row, int half) {
    const uint4* strip = strip_at(matrix, first_row, kChannels);
    const auto* strip_places = reinterpret_cast<const unsigned*>(strip + fragment_index(kSteps, 0));
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int at = fragment_index(step, half) + threadIdx.x % kWarp;
      weights[step] = __ldg(strip + at);
      if constexpr (Form::kSparse) places[step] = __ldg(strip_places + at);
    }
  }
};

// Quantised positions, in panels of 128 channels, swizzled as wgmma reads them. That also suits ldmatrix.
template <int kChannels>
struct alignas(1024) QuantisedTile {
  static constexpr int kLineBytes = 128;
  std::int8_t bytes[ceil_div(kChannels, kLineBytes) * kTilePositions<kChannels> * kLineBytes];

  static NVC_INLINE constexpr int index(int position, int channel) {
    return (channel / kLineBytes * kTilePositions<kChannels> + position) * kLineBytes +
           (channel % kLineBytes ^ position % 8 * 16);
  }
};

// A value for each of the tile's positions: [slot / 4][patch][slot % 4].
template <int kChannels>
struct PositionValues {
  Quad quads[kPatchSlots<kChannels> / 4][kTilePatches];

  __device__ __forceinline__ Quad& own(int quad) { return quads[quad][threadIdx.x % kTilePatches]; }
  // The lanes of a warp also share all positions out among themselves.
  static constexpr int kShare = kTilePositions<kChannels> / kWarp;
  __device__ __forceinline__ float& share(int i) {
    return reinterpret_cast<float*>(quads)[threadIdx.x % kWarp * kShare + i];
  }
};

template <int kChannels>
struct BlockTile {
  static constexpr int kWarps = kChannels / kStripRows;
  struct LanePeaks {
    PositionValues<kChannels> values;
    float padding[16];  // against bank conflicts
  };
  struct WarpSpace {
    LanePeaks lane_peaks[kWarp / kTilePatches];
    PositionValues<kChannels> peaks;
    PositionValues<kChannels> inverses;
    PositionValues<kChannels> filtered_scales;
    PositionValues<kChannels> hidden_scales;
  };

  QuantisedTile<kChannels> filtered;
  QuantisedTile<kChannels> hidden;
  WarpSpace warps[kWarps];

  __device__ __forceinline__ WarpSpace& own() { return warps[threadIdx.x / kWarp]; }
};

template <int kChannels>
using Patch = Quad[kPatchSlots<kChannels>];

// All threads call it. On return `to` is whole, and `scales` is ready for this warp.
template <class Cores, int kChannels>
__device__ __forceinline__ void quantise_tile(const Patch<kChannels>& values, BlockTile<kChannels>& tile,
                                              QuantisedTile<kChannels>& to,
                                              PositionValues<kChannels>& scales) {
  auto& space = tile.own();
#pragma unroll
  for (int quad = 0; quad < kPatchSlots<kChannels> / 4; ++quad) {
    const Quad* four = values + 4 * quad;
    space.lane_peaks[threadIdx.x % kWarp / kTilePatches].values.own(quad) = {
        peak_of(four[0]), peak_of(four[1]), peak_of(four[2]), peak_of(four[3])};
  }
  __syncwarp();
  constexpr int kShare = PositionValues<kChannels>::kShare;
  float peaks[kShare];
#pragma unroll
  for (int i = 0; i < kShare; ++i) {
    peaks[i] = space.lane_peaks[0].values.share(i);
#pragma unroll
    for (int lane = 1; lane < kWarp / kTilePatches; ++lane)
      peaks[i] = fmaxf(peaks[i], space.lane_peaks[lane].values.share(i));
  }
#pragma unroll
  for (int i = 0; i < kShare; ++i) space.peaks.share(i) = peaks[i];
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kShare; ++i) {
#pragma unroll
    for (auto& other : tile.warps) peaks[i] = fmaxf(peaks[i], other.peaks.share(i));
  }
#pragma unroll
  for (int i = 0; i < kShare; ++i) {
    const RowQuantiser quantiser(peaks[i]);
    space.inverses.share(i) = quantiser.inverse();
    scales.share(i) = quantiser.scale();
  }
  __syncwarp();
  const int channel = threadIdx.x / kTilePatches * 4;
  std::int8_t* const firsts[2] = {to.bytes + to.index(own_position(0), channel),
                                  to.bytes + to.index(own_position(1), channel)};
#pragma unroll
  for (int quad = 0; quad < kPatchSlots<kChannels> / 4; ++quad) {
    const Quad inverses = space.inverses.own(quad);
#pragma unroll
    for (int slot = 4 * quad; slot < 4 * quad + 4; ++slot) {
      *reinterpret_cast<unsigned*>(firsts[slot % 2] + to.index(slot / 2 * 8, 0)) =
          quantise_four(values[slot], inverses[slot % 4]);
    }
  }
  Cores::publish_stores();
  __syncthreads();
}

// `corner` points at this thread's channels of the patch's first position. A column of inputs is loaded once
// and feeds three columns of sums. `inputs` gets the middle tap's values.
template <int kChannels, bool kRectifies>
__device__ __forceinline__ void depthwise(const BlockArgs& args, int2 place, const Bf16* corner,
                                          Patch<kChannels>& sums, Patch<kChannels>& inputs) {
  constexpr int kColumns = kPatchWidth + 2;
  constexpr int kRows = kPatchHeight<kChannels> + 2;
  Quad taps[9];
#pragma unroll
  for (int tap = 0; tap < 9; ++tap)
    taps[tap] = load_quad(args.depthwise + tap * kChannels + threadIdx.x / kTilePatches * 4);
  await_earlier_kernels();
  uint2 packed[kColumns][kRows];
  const auto load = [&](const auto& is_inside) {
#pragma unroll
    for (int at = 0; at < kColumns * kRows; ++at) {
      const int x = at / kRows - 1;
      const int y = at % kRows - 1;
      const Bf16* from = corner + y * args.input.width * kChannels + x * kChannels;
      packed[x + 1][y + 1] =
          is_inside(place.x + x, place.y + y) ? *reinterpret_cast<const uint2*>(from) : uint2{};
    }
  };
  const auto in_grid = [&](unsigned x, unsigned y) { return x < args.input.width && y < args.input.height; };
  // The branch also keeps the compiler from putting some of the loads off.
  if (__all_sync(kAllLanes, in_grid(place.x - 1, place.y - 1) &&
                                in_grid(place.x + kPatchWidth, place.y + kPatchHeight<kChannels>))) {
    load([](int /*x*/, int /*y*/) { return true; });
  } else {
    load(in_grid);
  }
#pragma unroll
  for (Quad& sum : sums) sum = {};
#pragma unroll
  for (int at = 0; at < kColumns * kRows; ++at) {
    const uint2 pairs = packed[at / kRows][at % kRows];
    const Quad values = unpack_bf16(kRectifies ? rectified_bf16(pairs) : pairs);
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
      const int x = at / kRows - tap / 3;
      const int y = at % kRows - tap % 3;
      if (x < 0 || x >= kPatchWidth || y < 0 || y >= kPatchHeight<kChannels>) continue;
      Quad& sum = sums[y * kPatchWidth + x];
#pragma unroll
      for (int c = 0; c < 4; ++c) sum[c] = Math<float>::fma(values[c], taps[tap][c], sum[c]);
      if (tap == 4) inputs[y * kPatchWidth + x] = values;
    }
  }
}

// Calls finish(slot, channel, sum, position's scale) for each of this thread's sums of the strip times the
// tile. Once a half's weights are spent, `refill(half)` may load the next.
template <class Cores, int kChannels, class Form, class Refill, class Finish>
__device__ __forceinline__ void multiply_tile(const HalfStrip<kChannels, Form> (&strip)[2],
                                              const QuantisedTile<kChannels>& tile,
                                              PositionValues<kChannels>& scales, const Refill& refill,
                                              const Finish& finish) {
  HalfSums<kPatchSlots<kChannels>> sums[2];
  Cores::start(sums, strip, tile);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    Cores::await(sums[half], half);
    refill(half);
#pragma unroll
    for (int quad = 0; quad < kPatchSlots<kChannels> / 4; ++quad) {
      const Quad position_scales = scales.own(quad);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int slot = 4 * quad + i / 2;
        finish(slot, 2 * half + i % 2, sums[half].at(slot, i % 2), position_scales[i / 2]);
      }
    }
  }
}

template <class Cores, int kChannels, class Form, class Refill>
__device__ __forceinline__ void add_tile_product(Patch<kChannels>& totals,
                                                 const HalfStrip<kChannels, Form> (&strip)[2],
                                                 const Quad& weight_scales,
                                                 const QuantisedTile<kChannels>& tile,
                                                 PositionValues<kChannels>& scales, const Refill& refill) {
  multiply_tile<Cores>(strip, tile, scales, refill, [&](int slot, int channel, float sum, float scale) {
    totals[slot][channel] = add_product(totals[slot][channel], sum, scale, weight_scales[channel]);
  });
}

template <int kChannels>
dim3 tiles_of(const TensorView& grid) {
  return ceil_div(ceil_div(grid.width, kPatchWidth) * ceil_div(grid.height, kPatchHeight<kChannels>),
                  kTilePatches);
}

// This thread's part of the tile.
template <int kChannels>
struct OwnPatch {
  int channel;
  int strip;  // its warp's first row in a square of weights
  int2 place;
  std::ptrdiff_t corner;

  __device__ __forceinline__ explicit OwnPatch(const TensorView& grid)
      : channel(threadIdx.x / kTilePatches * 4), strip(threadIdx.x / kWarp * kStripRows) {
    const unsigned patch = blockIdx.x * kTilePatches + threadIdx.x % kTilePatches;
    const unsigned across = ceil_div(grid.width, kPatchWidth);
    place = make_int2(patch % across * kPatchWidth, patch / across * kPatchHeight<kChannels>);
    corner = row_offset(place.y * grid.width + place.x, kChannels) + channel;
  }

  // Calls visit(slot, whether the grid has that position, its four channels there).
  template <class Visit>
  __device__ __forceinline__ void for_each(const TensorView& grid, const Visit& visit) const {
#pragma unroll
    for (int y = 0; y < kPatchHeight<kChannels>; ++y) {
      auto* row = reinterpret_cast<uint2*>(grid.halves() + corner + y * grid.width * kChannels);
      const int count = place.y + y < grid.height ? grid.width - place.x : 0;
#pragma unroll
      for (int x = 0; x < kPatchWidth; ++x) visit(y * kPatchWidth + x, x < count, row + x * kChannels / 4);
    }
  }

  __device__ __forceinline__ void load(const TensorView& input, Patch<kChannels>& values) const {
    for_each(input, [&](int slot, bool exists, const uint2* from) {
      values[slot] = unpack_bf16(exists ? *from : uint2{});
    });
  }

  __device__ __forceinline__ void store(const TensorView& output, const Patch<kChannels>& totals) const {
    for_each(output, [&](int slot, bool exists, uint2* to) {
      const uint2 packed = limited_bf16(totals[slot]);
      if (exists) *to = packed;
    });
  }
};

// The widest blocks leave registers for the slow warps of rANS, which would otherwise shut them out of
// an SM.
#if CUDART_VERSION >= 12040
#define NVC_BLOCK_BOUNDS __maxnreg__(kChannels == 256 ? 224 : 128)
#else
#define NVC_BLOCK_BOUNDS __launch_bounds__(kChannels, kChannels == 256 ? 1 : 512 / kChannels)
#endif

}  // namespace nvc::cuda
