// A whole block in one kernel, and all but the first product of a hard DepthConv.
#pragma once

#include "kernels/cuda/block_tile.cuh"

namespace nvc::cuda {

template <class Cores, int kChannels, class Expand, class Project>
__global__ void NVC_BLOCK_BOUNDS block_kernel(const __grid_constant__ BlockArgs args) {
  extern __shared__ __align__(1024) std::uint8_t block_memory[];
  auto& tile = *reinterpret_cast<BlockTile<kChannels>*>(block_memory);
  const OwnPatch<kChannels> own(args.input);
  const int channel = own.channel;
  const int strip = own.strip;

  Patch<kChannels> values;
  Patch<kChannels> totals;
  HalfStrip<kChannels, Expand> expand[2];
  HalfStrip<kChannels, Project> project[2];
  depthwise<kChannels, false>(args, own.place, args.input.halves() + own.corner, values, totals);
  expand[0].load(args.expand, strip, 0);
  expand[1].load(args.expand, strip, 1);
  quantise_tile<Cores>(values, tile, tile.filtered, tile.own().filtered_scales);

#pragma unroll 1
  for (int first_row = 0; first_row < args.groups * kChannels; first_row += kChannels) {
    const Quad bias = load_quad(args.bias + first_row + channel);
#pragma unroll
    for (Quad& quad : values) quad = bias;
    add_tile_product<Cores>(values, expand, load_quad(args.expand.scales + first_row + channel),
                            tile.filtered, tile.own().filtered_scales,
                            [&](int half) { project[half].load(args.project, first_row + strip, half); });
#pragma unroll
    for (int i = 0; i < 4 * kPatchSlots<kChannels>; ++i)
      values[i / 4][i % 4] = hardswish(values[i / 4][i % 4]);
    quantise_tile<Cores>(values, tile, tile.hidden, tile.own().hidden_scales);
    add_tile_product<Cores>(
        totals, project, load_quad(args.project.scales + first_row + channel), tile.hidden,
        tile.own().hidden_scales, [&](int half) {
          // The last group loads its own again, which costs less than a branch.
          expand[half].load(args.expand,
                            minimum(first_row + kChannels, (args.groups - 1) * kChannels) + strip, half);
        });
  }
  own.store(args.output, totals);
}

// Registers cannot hold all of the totals beside a hidden layer in the making. Spills would go through to the
// L2 cache, and bind the kernel.
template <int kChannels>
struct DepthConvTile : BlockTile<kChannels> {
  static constexpr int kParkedSlots = 8;
  Quad parked[kParkedSlots][kChannels];

  __device__ __forceinline__ void park(const Patch<kChannels>& totals) {
#pragma unroll
    for (int slot = 0; slot < kParkedSlots; ++slot) parked[slot][threadIdx.x] = totals[slot];
  }
  __device__ __forceinline__ void fetch(Patch<kChannels>& totals) const {
#pragma unroll
    for (int slot = 0; slot < kParkedSlots; ++slot) totals[slot] = parked[slot][threadIdx.x];
  }
};

template <class Cores, int kChannels, class Expand, class Project>
__global__ void NVC_BLOCK_BOUNDS depth_conv_kernel(const __grid_constant__ BlockArgs args) {
  extern __shared__ __align__(1024) std::uint8_t block_memory[];
  auto& tile = *reinterpret_cast<DepthConvTile<kChannels>*>(block_memory);
  const OwnPatch<kChannels> own(args.input);
  auto& space = tile.own();

  Patch<kChannels> values;
  Patch<kChannels> totals;
  HalfStrip<kChannels, Dense> mix_out[2];
  HalfStrip<kChannels, Expand> expand[2];
  HalfStrip<kChannels, Project> project[2];
  // The same half of both squares runs at once, so that only half of `values` is held beside the sums.
  const auto load_square = [&](int first_row, int square, int half) {
    expand[square].load(args.expand, 2 * first_row + square * kChannels + own.strip, half);
  };
  const auto expand_half = [&](int first_row, int half, const auto& refill) {
    const auto of_both = [&](const float* vector) {
      const auto* pairs = reinterpret_cast<const float2*>(vector + 2 * first_row + own.channel) + half;
      const float2 first = __ldg(pairs);
      const float2 second = __ldg(pairs + kChannels / 2);
      return Quad{first.x, first.y, second.x, second.y};
    };
    const Quad bias = of_both(args.bias);
    const Quad weight_scales = of_both(args.expand.scales);
    multiply_tile<Cores>(expand, tile.filtered, space.filtered_scales, refill,
                         [&](int slot, int c, float sum, float scale) {
                           const float term = hard_wsilu(add_product(bias[c], sum, scale, weight_scales[c]));
                           float& value = values[slot][2 * half + c % 2];
                           value = c < 2 ? term : value + term;
                         });
  };

  depthwise<kChannels, true>(args, own.place, args.mixed.halves() + own.corner, values, totals);
  own.load(args.input, totals);
  mix_out[0].load(args.mix_out, own.strip, 0);
  mix_out[1].load(args.mix_out, own.strip, 1);
  quantise_tile<Cores>(values, tile, tile.hidden, space.hidden_scales);
  add_tile_product<Cores>(totals, mix_out, load_quad(args.mix_out.scales + own.channel), tile.hidden,
                          space.hidden_scales, [&](int square) { load_square(0, square, 0); });
  quantise_tile<Cores>(totals, tile, tile.filtered, space.filtered_scales);

#pragma unroll 1
  for (int first_row = 0; first_row < args.groups * kChannels; first_row += kChannels) {
    tile.park(totals);
    expand_half(first_row, 0, [&](int square) { load_square(first_row, square, 1); });
    expand_half(first_row, 1,
                [&](int half) { project[half].load(args.project, first_row + own.strip, half); });
    quantise_tile<Cores>(values, tile, tile.hidden, space.hidden_scales);
    tile.fetch(totals);
    add_tile_product<Cores>(totals, project, load_quad(args.project.scales + first_row + own.channel),
                            tile.hidden, space.hidden_scales, [&](int square) {
                              load_square(minimum(first_row + kChannels, (args.groups - 1) * kChannels),
                                          square, 0);
                            });
  }
  own.store(args.output, totals);
}

template <class Cores, int kChannels, class Expand = Dense, class Project = Dense>
void launch_block(Queue& queue, const BlockArgs& args) {
  const dim3 tiles = tiles_of<kChannels>(args.input);
  if (args.is_depth_conv()) {
    constexpr int kBytes = sizeof(DepthConvTile<kChannels>);
    static_assert(kBytes <= 99 << 10, "the least that a card gives a thread block");
    launch_early<depth_conv_kernel<Cores, kChannels, Expand, Project>, kBytes>(
        queue, {tiles, kChannels, kBytes}, args);
  } else {
    constexpr int kBytes = sizeof(BlockTile<kChannels>);
    launch_early<block_kernel<Cores, kChannels, Expand, Project>, kBytes>(queue, {tiles, kChannels, kBytes},
                                                                          args);
  }
}

template <class Cores, int kChannels>
void launch_block_of_any_form(Queue& queue, const BlockArgs& args) {
  if (args.expand.sparse && args.project.sparse)
    return launch_block<Cores, kChannels, Sparse2of4, Sparse2of4>(queue, args);
  if (args.expand.sparse) return launch_block<Cores, kChannels, Sparse2of4, Dense>(queue, args);
  if (args.project.sparse) return launch_block<Cores, kChannels, Dense, Sparse2of4>(queue, args);
  launch_block<Cores, kChannels>(queue, args);
}

}  // namespace nvc::cuda
