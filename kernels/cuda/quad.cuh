// Four channels in one thread's registers, as the tensor cores deliver them.
#pragma once

#include "kernels/cuda/octet.cuh"

namespace nvc::cuda {

struct alignas(16) Quad {
  float values[4];

  __device__ __forceinline__ float& operator[](int i) { return values[i]; }
  __device__ __forceinline__ float operator[](int i) const { return values[i]; }
};

__device__ __forceinline__ Quad load_quad(const float* from) {
  const float4 values = __ldg(reinterpret_cast<const float4*>(from));
  return {values.x, values.y, values.z, values.w};
}

__device__ __forceinline__ Quad unpack_bf16(uint2 pairs) {
  return {__uint_as_float(pairs.x << 16), __uint_as_float(pairs.x & 0xFFFF0000),
          __uint_as_float(pairs.y << 16), __uint_as_float(pairs.y & 0xFFFF0000)};
}

// The limit is a bf16 number, so it may as well be applied after rounding, to two values at once.
__device__ __forceinline__ uint2 limited_bf16(const Quad& quad) {
  static_assert(kActivationLimit == 0x1p16F);
  const auto limited = [](unsigned pair) {
    asm volatile("min.bf16x2 %0, %0, %1; max.bf16x2 %0, %0, %2;"
                 : "+r"(pair)
                 : "r"(0x47804780), "r"(0xC780C780));
    return pair;
  };
  return make_uint2(limited(pack_bf16(quad[0], quad[1])), limited(pack_bf16(quad[2], quad[3])));
}

__device__ __forceinline__ uint2 rectified_bf16(uint2 pairs) {
  asm("max.bf16x2 %0, %0, %2; max.bf16x2 %1, %1, %2;" : "+r"(pairs.x), "+r"(pairs.y) : "r"(0));
  return pairs;
}

__device__ __forceinline__ float4 limited_floats(const Quad& quad) {
  return {limit_activation(quad[0]), limit_activation(quad[1]), limit_activation(quad[2]),
          limit_activation(quad[3])};
}

__device__ __forceinline__ float peak_of(const Quad& quad) {
  return fmaxf(fmaxf(fabsf(quad[0]), fabsf(quad[1])), fmaxf(fabsf(quad[2]), fabsf(quad[3])));
}

__device__ __forceinline__ unsigned quantise_four(const Quad& quad, float inverse) {
  const auto pair = [&](float low, float high) {
    return __byte_perm(RowQuantiser::quantise(low, inverse), RowQuantiser::quantise(high, inverse), 0x0040);
  };
  return __byte_perm(pair(quad[0], quad[1]), pair(quad[2], quad[3]), 0x5410);
}

}  // namespace nvc::cuda
