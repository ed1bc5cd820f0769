// Describing matrices to the copy engine.
#pragma once

#include <cudaTypedefs.h>

#include "kernels/cuda/tensor/gemm_tile.cuh"
#include "kernels/runtime/error.h"

namespace nvc::ops::cuda {

// Found at run time, so that the library loads without a driver.
inline PFN_cuTensorMapEncodeTiled_v12000 find_map_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault),
        "finding its copy engine");
#else
  check(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault),
        "finding its copy engine");
#endif
  if (function == nullptr) throw Error(ErrorKind::kFailed, "the NVIDIA driver is too old for tensor maps");
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

// Each matrix as `lines` contiguous lines of `length` elements, counted in bytes. Boxes read zeros outside.
inline CUtensorMap map_lines(const Matrices& matrices, int batches, int lines, int length,
                             std::ptrdiff_t pitch, unsigned box_lines) {
  static const auto encode = find_map_encoder();
  const cuuint64_t element = bytes_of(matrices.type);
  const bool batched = matrices.batch_stride != 0;
  const cuuint64_t extents[] = {length * element, static_cast<cuuint64_t>(lines),
                                static_cast<cuuint64_t>(batched ? batches : 1)};
  const cuuint64_t strides[] = {pitch * element, (batched ? matrices.batch_stride : pitch * lines) * element};
  const cuuint32_t box[] = {kStageDepthBytes, box_lines, 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUtensorMap map;
  const CUresult status = encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 3, matrices.data, extents, strides, box,
                                 steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS)
    throw Error(ErrorKind::kFailed, "the GPU refused a tensor map: error " + std::to_string(status));
  return map;
}

}  // namespace nvc::ops::cuda
