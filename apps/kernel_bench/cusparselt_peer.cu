#include <cusparseLt.h>

#include "apps/kernel_bench/peers.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/runtime/error.h"

namespace nvc::bench {
namespace {

void require(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw Error(ErrorKind::kFailed, "cuSPARSELt failed with status " + std::to_string(status));
}

cudaDataType type_of(const Tensor& tensor) {
  if (tensor.type == DType::kF16) return CUDA_R_16F;
  return tensor.type == DType::kI8 ? CUDA_R_8I : CUDA_R_32I;
}

// The descriptors point at each other, so they stay in one place.
struct Plan {
  cusparseLtHandle_t handle;
  cusparseLtMatDescriptor_t matrices[3];
  cusparseLtMatmulDescriptor_t product;
  cusparseLtMatmulAlgSelection_t algorithm;
  cusparseLtMatmulPlan_t plan;

  Plan(const Tensor& a, const Tensor& weights, const Tensor& out) {
    require(cusparseLtInit(&handle));
    require(cusparseLtStructuredDescriptorInit(&handle, matrices, a.extent(0), a.extent(1), a.extent(1), 16,
                                               type_of(a), CUSPARSE_ORDER_ROW,
                                               CUSPARSELT_SPARSITY_50_PERCENT));
    for (const int i : {1, 2}) {
      const Tensor& dense = i == 1 ? weights : out;
      require(cusparseLtDenseDescriptorInit(&handle, matrices + i, dense.extent(0), dense.extent(1),
                                            dense.extent(1), 16, type_of(dense), CUSPARSE_ORDER_ROW));
    }
    require(cusparseLtMatmulDescriptorInit(
        &handle, &product, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE, matrices,
        matrices + 1, matrices + 2, matrices + 2,
        a.type == DType::kI8 ? CUSPARSE_COMPUTE_32I : CUSPARSE_COMPUTE_32F));
    require(cusparseLtMatmulAlgSelectionInit(&handle, &algorithm, &product, CUSPARSELT_MATMUL_ALG_DEFAULT));
    require(cusparseLtMatmulPlanInit(&handle, &plan, &product, &algorithm));
  }
  ~Plan() {
    cusparseLtMatmulPlanDestroy(&plan);
    cusparseLtMatmulAlgSelectionDestroy(&algorithm);
    for (const auto& matrix : matrices) cusparseLtMatDescriptorDestroy(&matrix);
    cusparseLtDestroy(&handle);
  }
};

}  // namespace

Work cusparselt_product(ops::Context& context, const Tensor& a, const Tensor& weights, const Tensor& out) {
  const auto plan = std::make_shared<Plan>(a, weights, out);
  const auto memory = [&](std::size_t bytes) {
    return context.empty(DType::kU8, {static_cast<std::ptrdiff_t>(bytes)});
  };
  cudaStream_t stream = cuda::stream_of(context.queue());
  std::size_t compressed_bytes = 0;
  std::size_t scratch_bytes = 0;
  require(cusparseLtSpMMACompressedSize(&plan->handle, &plan->plan, &compressed_bytes, &scratch_bytes));
  const Tensor compressed = memory(compressed_bytes);
  require(cusparseLtSpMMACompress(&plan->handle, &plan->plan, a.data, compressed.data,
                                  memory(scratch_bytes).data, stream));
  require(cusparseLtMatmulGetWorkspace(&plan->handle, &plan->plan, &scratch_bytes));
  // The search may settle on an algorithm that needs more.
  const Tensor workspace = memory(scratch_bytes + 4 * out.bytes());
  const auto run = [=](auto* function) mutable {
    const float one = 1;
    const float zero = 0;
    require(function(&plan->handle, &plan->plan, &one, compressed.data, weights.data, &zero, out.data,
                     out.data, workspace.data, &stream, 1));
  };
  auto search = run;
  search(cusparseLtMatmulSearch);
  return [=, multiply = run](int) mutable { multiply(cusparseLtMatmul); };
}

}  // namespace nvc::bench
