// A thread's eight elements of each operand of an elementwise operation.
#pragma once

#include "kernels/cuda/tensor/runs.cuh"

namespace nvc::ops::cuda {

constexpr int kRun = 8;

inline __device__ __noinline__ float load_one(const void* from, DType type) {
  return load_element(from, type, 0);
}
inline __device__ __noinline__ void store_one(void* to, DType type, float value) {
  store_element(to, type, 0, value);
}

__device__ __forceinline__ bool is_whole_run(const MapOperand& operand, const void* at, int length) {
  return length == kRun && operand.strides[0] == 1 && moves_in_runs(operand.type) &&
         (reinterpret_cast<std::uintptr_t>(at) & (run_alignment(operand.type, kRun) - 1)) == 0;
}

template <int kCount>
struct Cursors {
  std::ptrdiff_t at[kCount];

  __device__ __forceinline__ Cursors(const MapOperand* operands, unsigned column) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) at[i] = column * operands[i].strides[0];
  }
  __device__ __forceinline__ void advance(const MapOperand* operands, int axis, unsigned steps) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) at[i] += steps * operands[i].strides[axis];
  }
};

template <int kInputs>
__device__ __forceinline__ void load_inputs(const MapOperand* inputs, const Cursors<kInputs>& cursors,
                                            int length, float (&values)[kInputs][kRun]) {
  RawRun<kRun> raw[kInputs];
  bool whole[kInputs];
#pragma unroll
  for (int i = 0; i < kInputs; ++i) {
    const void* from = element_address(inputs[i].data, inputs[i].type, cursors.at[i]);
    whole[i] = is_whole_run(inputs[i], from, length);
    if (whole[i]) raw[i].load(from, inputs[i].type);
  }
#pragma unroll
  for (int i = 0; i < kInputs; ++i) {
    const MapOperand& input = inputs[i];
    if (whole[i]) {
      raw[i].convert(input.type, values[i]);
      continue;
    }
#pragma unroll
    for (int e = 0; e < kRun; ++e) {
      const bool fresh = e == 0 || (e < length && input.strides[0] != 0);
      values[i][e] =
          fresh ? load_one(element_address(input.data, input.type, cursors.at[i] + e * input.strides[0]),
                           input.type)
                : values[i][0];
    }
  }
}

__device__ __forceinline__ void store_output(const MapOperand& output, std::ptrdiff_t at, int length,
                                             const float (&values)[kRun]) {
  if (output.data == nullptr) return;
  std::uint8_t* to = element_address(output.data, output.type, at);
  if (is_whole_run(output, to, length)) return store_runs<kRun>(to, output.type, values);
#pragma unroll
  for (int e = 0; e < kRun; ++e) {
    if (e < length)
      store_one(element_address(to, output.type, e * output.strides[0]), output.type, values[e]);
  }
}

template <MapOp Op, int kInputs, int kOutputs, int kCount>
__device__ __forceinline__ void apply_to_runs(const float (&inputs)[kInputs][kCount],
                                              float (&outputs)[kOutputs][kCount],
                                              const MapParameters& parameters) {
#pragma unroll
  for (int e = 0; e < kCount; ++e) {
    float in[kMaxMapOperands] = {};
    float out[kMaxMapOperands];
#pragma unroll
    for (int i = 0; i < kInputs; ++i) in[i] = inputs[i][e];
    apply_map(Op, in, out, parameters);
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) outputs[i][e] = out[i];
  }
}

// Moves the scale buckets to shared memory, if the operation has them. They never change, so this need not
// wait for earlier kernels.
template <MapOp Op>
__device__ __forceinline__ MapParameters share_parameters(MapParameters parameters) {
  if constexpr (Op >= MapOp::kIndexScales) {
    __shared__ std::int32_t entries[kMaxScaleBuckets];
    for (int i = threadIdx.x; i < parameters.buckets.count; i += blockDim.x)
      entries[i] = parameters.buckets.entries[i];
    parameters.buckets.entries = entries;
    __syncthreads();
  }
  return parameters;
}

}  // namespace nvc::ops::cuda
