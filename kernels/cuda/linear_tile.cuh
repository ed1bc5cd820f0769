// What the int8 and the float linear kernels share.
#pragma once

#include "kernels/cuda/quad.cuh"
#include "kernels/gemm/kernels.h"

namespace nvc::cuda {

struct Position {
  int x;
  int y;
  int index;  // in the output's grid, or -1
};

// As many positions as the fullest phase has.
inline int positions_per_phase(const LinearArgs& args) {
  return args.phases == 1 ? args.output.positions()
                          : ceil_div(args.output.width, 2) * ceil_div(args.output.height, 2);
}

__device__ __forceinline__ Position phase_position(const LinearArgs& args, unsigned phase, unsigned index) {
  const int stride = args.phases == 1 ? 1 : 2;
  const int columns = args.phases == 1 ? args.output.width : ceil_div(args.output.width, 2);
  const int x = index % columns * stride + phase % 2;
  const int y = index / columns * stride + phase / 2;
  return {x, y, args.output.contains(x, y) ? y * args.output.width + x : -1};
}

// One multiply-add finds the channels at a position of a tensor that is shaped as the output.
template <class T>
__device__ __forceinline__ T* at_position(T* first, const LinearArgs& args, int position) {
  const unsigned bytes = args.output.channels * (sizeof(T) / 4);
  return reinterpret_cast<T*>(reinterpret_cast<char*>(first) +
                              std::size_t{static_cast<unsigned>(position)} * bytes);
}

template <int kCount>
__device__ __forceinline__ void start_totals(const LinearArgs& args, const int (&positions)[kCount],
                                             int phase, int channel, Quad (&totals)[kCount]) {
  const auto sum = [](const Quad& a, const Quad& b) {
    return Quad{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]};
  };
  Quad bias = load_quad(args.bias + phase * args.output.channels + channel);
  if (args.condition != nullptr) bias = sum(bias, *reinterpret_cast<const Quad*>(args.condition + channel));
  const auto start_with = [&](auto* addend, const auto& convert) {
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      totals[i] = sum(bias, convert(*at_position(addend, args, maximum(positions[i], 0))));
  };
  if (args.addend.data == nullptr) {
#pragma unroll
    for (Quad& total : totals) total = bias;
  } else if (args.addend.element == Element::kFloat) {
    start_with(reinterpret_cast<Quad*>(args.addend.floats() + channel), [](Quad quad) { return quad; });
  } else {
    start_with(reinterpret_cast<uint2*>(args.addend.halves() + channel),
               [](uint2 pairs) { return unpack_bf16(pairs); });
  }
}

template <int kCount>
__device__ __forceinline__ void write_totals(const LinearArgs& args, const int (&positions)[kCount],
                                             int channel, const Quad (&totals)[kCount]) {
  const auto write = [&](auto* output, const auto& convert) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto values = convert(totals[i]);
      if (positions[i] >= 0) *at_position(output, args, positions[i]) = values;
    }
  };
  if (args.output.element == Element::kFloat) {
    write(reinterpret_cast<float4*>(args.output.floats() + channel),
          [](const Quad& quad) { return limited_floats(quad); });
  } else {
    write(reinterpret_cast<uint2*>(args.output.halves() + channel),
          [](const Quad& quad) { return limited_bf16(quad); });
  }
}

// Starts copying 16 bytes, or zeros in their place.
__device__ __forceinline__ void fetch_piece(void* shared, const void* from, bool exists = true) {
  asm volatile(
      "{ .reg .pred zeros; setp.eq.b32 zeros, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, zeros; }" ::
          "r"(shared_address(shared)),
      "l"(from), "r"(int{exists})
      : "memory");
}

__device__ __forceinline__ void await_pieces() { asm volatile("cp.async.wait_all;" ::: "memory"); }

}  // namespace nvc::cuda
