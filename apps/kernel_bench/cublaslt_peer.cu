#include <cublasLt.h>

#include <array>

#include "apps/kernel_bench/peers.h"
#include "kernels/cuda/tensor/runs.cuh"
#include "kernels/runtime/error.h"

namespace nvc::bench {
namespace {

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(ErrorKind::kFailed, std::string("cuBLASLt failed: ") + cublasLtGetStatusString(status));
}

// A row-major tensor is its transpose to cuBLAS.
std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout_of(const Tensor& tensor) {
  const cudaDataType integer = tensor.type == DType::kI8 ? CUDA_R_8I : CUDA_R_32I;
  cublasLtMatrixLayout_t layout;
  require(cublasLtMatrixLayoutCreate(&layout, tensor.type == DType::kF16 ? CUDA_R_16F : integer,
                                     tensor.extent(1), tensor.extent(0), tensor.extent(1)));
  return {layout, cublasLtMatrixLayoutDestroy};
}

struct Requantise {
  const int* sums;
  ops::Epilogue epilogue;
  int runs_per_row;

  __device__ void operator()(int run) const {
    const int column = run % runs_per_row * 8;
    unsigned words[8];
    ops::cuda::load_words<8>(words, sums + row_offset(run, 8));
    const cuda::Octet scales = cuda::load_octet(epilogue.column_scales + column);
    const cuda::Octet bias = cuda::load_octet(epilogue.column_bias + column);
    const float row_scale = epilogue.row_scales[run / runs_per_row];
    float values[8];
#pragma unroll
    for (int i = 0; i < 8; ++i)
      values[i] = fmaxf(add_product(bias[i], __int2float_rn(words[i]), row_scale, scales[i]), 0) *
                  epilogue.output_scale;
    ops::cuda::store_runs<8>(static_cast<std::uint8_t*>(epilogue.out.data) + row_offset(run, 8), DType::kI8,
                             values);
  }
};

}  // namespace

Work cublaslt_product(ops::Context& context, const Tensor& a, const std::vector<Tensor>& weights,
                      const Tensor& out) {
  cublasLtHandle_t raw_handle;
  require(cublasLtCreate(&raw_handle));
  const std::shared_ptr<cublasLtContext> handle(raw_handle, cublasLtDestroy);
  const bool integers = a.type == DType::kI8;
  cublasLtMatmulDescOpaque_t product;
  require(cublasLtMatmulDescInit(&product, integers ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
                                 integers ? CUDA_R_32I : CUDA_R_32F));
  const cublasOperation_t transpose = CUBLAS_OP_T;
  require(
      cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose));
  const std::array layouts = {layout_of(weights[0]), layout_of(a), layout_of(out)};

  const Tensor workspace = context.empty(DType::kU8, {64 << 20});
  const std::size_t workspace_bytes = workspace.bytes();
  cublasLtMatmulPreferenceOpaque_t preference;
  require(cublasLtMatmulPreferenceInit(&preference));
  require(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &workspace_bytes, sizeof workspace_bytes));
  std::array<cublasLtMatmulHeuristicResult_t, 8> candidates;
  int count = 0;
  require(cublasLtMatmulAlgoGetHeuristic(raw_handle, &product, layouts[0].get(), layouts[1].get(),
                                         layouts[2].get(), layouts[2].get(), &preference, candidates.size(),
                                         candidates.data(), &count));
  Work fastest;
  double least = 0;
  for (int i = 0; i < count; ++i) {
    const Work work = [=, algorithm = candidates[i].algo,
                       stream = cuda::stream_of(context.queue())](int call) mutable {
      const int one = integers ? 1 : reinterpret_bits<int>(1.0F);
      const int zero = 0;
      require(cublasLtMatmul(handle.get(), &product, &one, weights[call % weights.size()].data,
                             layouts[0].get(), a.data, layouts[1].get(), &zero, out.data, layouts[2].get(),
                             out.data, layouts[2].get(), &algorithm, workspace.data, workspace_bytes,
                             stream));
    };
    work(0);
    const double seconds = gpu_stopwatch(context.queue(), work, 8)();
    if (i > 0 && seconds >= least) continue;
    fastest = work;
    least = seconds;
  }
  return fastest;
}

Work cublaslt_layer(ops::Context& context, const Tensor& a, const Tensor& weights,
                    const ops::GemmOptions& options) {
  const Tensor sums = context.empty(DType::kI32, options.out.shape);
  return [=, &context, product = cublaslt_product(context, a, {weights}, sums)](int call) {
    const ops::Epilogue epilogue{.output_scale = options.output_scale,
                                 .row_scales = options.row_scales.as<float>(),
                                 .column_scales = options.column_scales.as<float>(),
                                 .column_bias = options.column_bias.as<float>(),
                                 .out = ops::matrices_of(options.out)};
    product(call);
    ops::cuda::for_each_index(context.queue(), sums.size() / 8,
                              Requantise{sums.as<int>(), epilogue, static_cast<int>(sums.extent(1) / 8)});
  };
}

}  // namespace nvc::bench
