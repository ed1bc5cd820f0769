// Blocks on mma.sync and mma.sp.
#include "kernels/cuda/block.cuh"
#include "kernels/cuda/install.cuh"

namespace nvc::cuda {

struct MmaSync {
  static __device__ __forceinline__ void publish_stores() {}
  template <int kSlots>
  static __device__ __forceinline__ void await(HalfSums<kSlots>& /*sums*/, int /*half*/) {}

  template <int kChannels, class Form>
  static __device__ __forceinline__ void start(HalfSums<kPatchSlots<kChannels>> (&sums)[2],
                                               const HalfStrip<kChannels, Form> (&strip)[2],
                                               const QuantisedTile<kChannels>& tile) {
    sums[0] = sums[1] = {};
#pragma unroll
    for (int step = 0; step < strip->kSteps; ++step) {
#pragma unroll
      for (int first = 0; first < kTilePositions<kChannels>; first += 16) {
        const auto load = [&](int channel) {
          return PositionFragments(
              tile.bytes + tile.index(first, 0) +
              tile.index(PositionFragments::position(),
                         step * strip->kDepthOfStep + channel + PositionFragments::byte()));
        };
        const PositionFragments low = load(0);
        const PositionFragments high = Form::kSparse ? load(kStepDepth) : low;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          int* to = sums[i / 2].values + first / 2 + i % 2 * 4;
          const auto& half = strip[i / 2];
          if constexpr (Form::kSparse) {
            sparse_mma_int8(to, half.weights[step], low.eights[i % 2], high.eights[i % 2], half.places[step]);
          } else {
            mma_int8(to, half.weights[step], low.eights[i % 2]);
          }
        }
      }
    }
  }
};

void run_block(Queue& queue, const BlockArgs& args) {
  if (args.input.channels == 32) return launch_block<MmaSync, 32>(queue, args);
  if (args.input.channels == 64) return launch_block<MmaSync, 64>(queue, args);
  if (args.input.channels == 128) return launch_block_of_any_form<MmaSync, 128>(queue, args);
  launch_block_of_any_form<MmaSync, 256>(queue, args);
}

void install_block(KernelTable& table) { table.network.block = run_block; }

}  // namespace nvc::cuda
