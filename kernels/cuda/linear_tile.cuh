// What the int8 and the float linear kernels share. A thread block takes positions of one phase, blockIdx.z.
#pragma once

#include "kernels/cuda/octet.cuh"
#include "kernels/network_kernels.h"

namespace nvc::cuda {

struct Position {
  int x;
  int y;
  bool inside;
};

// As many positions as the fullest phase has.
inline int positions_per_phase(const LinearArgs& args) {
  return args.phases == 1 ? args.output.positions()
                          : ceil_div(args.output.width, 2) * ceil_div(args.output.height, 2);
}

__device__ __forceinline__ Position phase_position(const LinearArgs& args, int index) {
  const int stride = args.phases == 1 ? 1 : 2;
  const int columns = args.phases == 1 ? args.output.width : ceil_div(args.output.width, 2);
  const int x = index % columns * stride + blockIdx.z % 2;
  const int y = index / columns * stride + blockIdx.z / 2;
  return {x, y, args.output.contains(x, y)};
}

__device__ __forceinline__ int phase_first_row(const LinearArgs& args) {
  return blockIdx.z * args.output.channels;
}

// `position` is the index in the output's grid, or -1.
template <int kCount>
__device__ __forceinline__ void start_totals(const LinearArgs& args, const int (&positions)[kCount],
                                             int channel, Octet (&totals)[kCount]) {
  const auto add = [](Octet& sum, const Octet& more) {
#pragma unroll
    for (int i = 0; i < 8; ++i) sum[i] += more[i];
  };
  Octet bias = load_octet(args.bias + phase_first_row(args) + channel);
  if (args.condition != nullptr) add(bias, load_octet(args.condition + channel));
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    totals[i] = bias;
    if (args.addend.data != nullptr) {
      add(totals[i],
          load_octet(args.addend, row_offset(maximum(positions[i], 0), args.output.channels) + channel));
    }
  }
}

template <int kCount>
__device__ __forceinline__ void write_totals(const LinearArgs& args, const int (&positions)[kCount],
                                             int channel, const Octet (&totals)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (positions[i] < 0) continue;
    store_octet(args.output, row_offset(positions[i], args.output.channels) + channel,
                limit_activations(totals[i]));
  }
}

}  // namespace nvc::cuda
