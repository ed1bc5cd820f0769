// Eight channels in one thread's registers: the unit of loads, stores and quantising.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/gemm/tensor_view.h"

namespace nvc::cuda {

struct Octet {
  float values[8];

  __device__ __forceinline__ float& operator[](int i) { return values[i]; }
  __device__ __forceinline__ float operator[](int i) const { return values[i]; }
};

__device__ __forceinline__ Octet load_octet(const float* from) {
  const float4 low = __ldg(reinterpret_cast<const float4*>(from));
  const float4 high = __ldg(reinterpret_cast<const float4*>(from) + 1);
  return {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
}

__device__ __forceinline__ uint4 load_packed(const Bf16* from) {
  return __ldg(reinterpret_cast<const uint4*>(from));
}

__device__ __forceinline__ Octet unpack_bf16(uint4 packed) {
  const unsigned pairs[4] = {packed.x, packed.y, packed.z, packed.w};
  Octet octet;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    octet[2 * i] = __uint_as_float(pairs[i] << 16);
    octet[2 * i + 1] = __uint_as_float(pairs[i] & 0xFFFF0000);
  }
  return octet;
}

__device__ __forceinline__ Octet load_octet(const Bf16* from) { return unpack_bf16(load_packed(from)); }

__device__ __forceinline__ Octet load_octet(const TensorView& tensor, std::ptrdiff_t at) {
  return tensor.element == Element::kFloat ? load_octet(tensor.floats() + at)
                                           : load_octet(tensor.halves() + at);
}

__device__ __forceinline__ void store_octet(float* to, const Octet& octet) {
  reinterpret_cast<float4*>(to)[0] = make_float4(octet[0], octet[1], octet[2], octet[3]);
  reinterpret_cast<float4*>(to)[1] = make_float4(octet[4], octet[5], octet[6], octet[7]);
}

// Rounds as to_bf16() does.
__device__ __forceinline__ unsigned pack_bf16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ __forceinline__ void store_octet(Bf16* to, const Octet& octet) {
  *reinterpret_cast<uint4*>(to) = make_uint4(pack_bf16(octet[0], octet[1]), pack_bf16(octet[2], octet[3]),
                                             pack_bf16(octet[4], octet[5]), pack_bf16(octet[6], octet[7]));
}

__device__ __forceinline__ void store_octet(const TensorView& tensor, std::ptrdiff_t at, const Octet& octet) {
  if (tensor.element == Element::kFloat) {
    store_octet(tensor.floats() + at, octet);
  } else {
    store_octet(tensor.halves() + at, octet);
  }
}

__device__ __forceinline__ Octet magnitudes(Octet octet) {
#pragma unroll
  for (float& value : octet.values) value = fabsf(value);
  return octet;
}

}  // namespace nvc::cuda
