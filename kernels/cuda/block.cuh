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

template <class Cores, int kChannels, class Expand, class Project>
__global__ void NVC_BLOCK_BOUNDS depth_conv_kernel(const __grid_constant__ BlockArgs args) {
  extern __shared__ __align__(1024) std::uint8_t block_memory[];
  auto& tile = *reinterpret_cast<BlockTile<kChannels>*>(block_memory);
  const OwnPatch<kChannels> own(args.input);
  auto& space = tile.own();

  Patch<kChannels> values;
  Patch<kChannels> totals;
  HalfStrip<kChannels, Dense> mix_out[2];
  HalfStrip<kChannels, Expand> expand[2];
  HalfStrip<kChannels, Project> project[2];
  depthwise<kChannels, true>(args, own.place, args.mixed.halves() + own.corner, values, totals);
  own.for_each(args.input, [&](int slot, bool exists, const uint2* from) {
    totals[slot] = unpack_bf16(exists ? *from : uint2{});
  });
  mix_out[0].load(args.mix_out, own.strip, 0);
  mix_out[1].load(args.mix_out, own.strip, 1);
  quantise_tile<Cores>(values, tile, tile.hidden, space.hidden_scales);
  add_tile_product<Cores>(totals, mix_out, load_quad(args.mix_out.scales + own.channel), tile.hidden,
                          space.hidden_scales,
                          [&](int half) { expand[half].load(args.expand, own.strip, half); });
  quantise_tile<Cores>(totals, tile, tile.filtered, space.filtered_scales);

#pragma unroll 1
  for (int first_row = 0; first_row < args.groups * kChannels; first_row += kChannels) {
    // Runs the square of `expand` from this row on, and hands on each total with its place in `values`.
    const auto expand_square = [&](int row, const auto& refill, const auto& finish) {
      const Quad bias = load_quad(args.bias + row + own.channel);
      const Quad weight_scales = load_quad(args.expand.scales + row + own.channel);
      multiply_tile<Cores>(expand, tile.filtered, space.filtered_scales, refill,
                           [&](int slot, int c, float sum, float scale) {
                             finish(add_product(bias[c], sum, scale, weight_scales[c]), values[slot][c]);
                           });
    };
    const int first = 2 * first_row;
    expand_square(
        first, [&](int half) { expand[half].load(args.expand, first + kChannels + own.strip, half); },
        [](float total, float& value) { value = hard_wsilu(total); });
    expand_square(
        first + kChannels, [&](int half) { project[half].load(args.project, first_row + own.strip, half); },
        [](float total, float& value) { value += hard_wsilu(total); });
    quantise_tile<Cores>(values, tile, tile.hidden, space.hidden_scales);
    add_tile_product<Cores>(
        totals, project, load_quad(args.project.scales + first_row + own.channel), tile.hidden,
        space.hidden_scales, [&](int half) {
          expand[half].load(args.expand,
                            2 * minimum(first_row + kChannels, (args.groups - 1) * kChannels) + own.strip,
                            half);
        });
  }
  own.store(args.output, totals);
}

template <class Cores, int kChannels, class Expand = Dense, class Project = Dense>
void launch_block(Queue& queue, const BlockArgs& args) {
  constexpr int kBytes = sizeof(BlockTile<kChannels>);
  const int patches =
      ceil_div(args.input.width, kPatchWidth) * ceil_div(args.input.height, kPatchHeight<kChannels>);
  const LaunchShape shape{dim3(ceil_div(patches, kTilePatches)), kChannels, kBytes};
  if (args.is_depth_conv())
    return launch_early<depth_conv_kernel<Cores, kChannels, Expand, Project>, kBytes>(queue, shape, args);
  launch_early<block_kernel<Cores, kChannels, Expand, Project>, kBytes>(queue, shape, args);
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
