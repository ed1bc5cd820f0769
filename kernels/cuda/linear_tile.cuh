// What the int8 and the float linear kernels share. A thread block takes positions of one phase, blockIdx.z.
#pragma once

#include "kernels/cuda/quad.cuh"
#include "kernels/network_kernels.h"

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

__device__ __forceinline__ Position phase_position(const LinearArgs& args, unsigned index) {
  const int stride = args.phases == 1 ? 1 : 2;
  const int columns = args.phases == 1 ? args.output.width : ceil_div(args.output.width, 2);
  const int x = index % columns * stride + blockIdx.z % 2;
  const int y = index / columns * stride + blockIdx.z / 2;
  return {x, y, args.output.contains(x, y) ? y * args.output.width + x : -1};
}

__device__ __forceinline__ int phase_first_row(const LinearArgs& args) {
  return blockIdx.z * args.output.channels;
}

template <int kCount>
__device__ __forceinline__ void start_totals(const LinearArgs& args, const int (&positions)[kCount],
                                             int channel, Quad (&totals)[kCount]) {
  const auto add = [](Quad& sum, const Quad& more) {
#pragma unroll
    for (int i = 0; i < 4; ++i) sum[i] += more[i];
  };
  Quad bias = load_quad(args.bias + phase_first_row(args) + channel);
  if (args.condition != nullptr) add(bias, *reinterpret_cast<const Quad*>(args.condition + channel));
#pragma unroll
  for (Quad& total : totals) total = bias;
  const auto add_addend = [&](Element element) {
    TensorView addend = args.addend;
    addend.element = element;
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      add(totals[i], load_quad(addend, row_offset(maximum(positions[i], 0), args.output.channels) + channel));
  };
  // One branch for all positions lets their loads overlap.
  if (args.addend.data != nullptr)
    args.addend.element == Element::kFloat ? add_addend(Element::kFloat) : add_addend(Element::kBf16);
}

template <int kCount>
__device__ __forceinline__ void write_totals(const LinearArgs& args, const int (&positions)[kCount],
                                             int channel, const Quad (&totals)[kCount]) {
  const auto write = [&](auto* output, const auto& convert) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      auto values = convert(totals[i]);
      auto* to = reinterpret_cast<decltype(values)*>(output + row_offset(positions[i], args.output.channels) +
                                                     channel);
      if (positions[i] >= 0) *to = values;
    }
  };
  if (args.output.element == Element::kFloat) {
    write(args.output.floats(), [](const Quad& quad) { return limited_floats(quad); });
  } else {
    write(args.output.halves(), [](const Quad& quad) { return limited_bf16(quad); });
  }
}

// Starts copying 16 bytes, or zeros if `at` is negative.
template <class T>
__device__ __forceinline__ void fetch_piece(void* shared, const T* values, std::ptrdiff_t at, int offset) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
               "l"(values + maximum<std::ptrdiff_t>(at, 0) + offset), "r"(at < 0 ? 0 : 16)
               : "memory");
}

__device__ __forceinline__ void await_pieces() { asm volatile("cp.async.wait_all;" ::: "memory"); }

}  // namespace nvc::cuda
