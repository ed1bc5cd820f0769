// Other libraries' products. Each takes a (m, k), weights (n, k) and out (m, n), all row-major, and picks the
// fastest algorithm that its library offers. A peer that the build lacks returns no work.
#pragma once

#include "apps/kernel_bench/bench.h"
#include "kernels/ops/gemm.h"

namespace nvc::bench {

#ifdef NVC_HAVE_CUBLASLT
// Calls take the weights in turns.
Work cublaslt_product(ops::Context& context, const Tensor& a, const std::vector<Tensor>& weights,
                      const Tensor& out);
// Int32 sums, then one kernel for the scales, the column bias, ReLU and rounding to `options.out`.
Work cublaslt_layer(ops::Context& context, const Tensor& a, const Tensor& weights,
                    const ops::GemmOptions& options);
#else
inline Work cublaslt_product(ops::Context& /*context*/, const Tensor& /*a*/,
                             const std::vector<Tensor>& /*weights*/, const Tensor& /*out*/) {
  return {};
}
inline Work cublaslt_layer(ops::Context& /*context*/, const Tensor& /*a*/, const Tensor& /*weights*/,
                           const ops::GemmOptions& /*options*/) {
  return {};
}
#endif

#ifdef NVC_HAVE_CUSPARSELT
// `a` is 2:4, and is compressed beforehand.
Work cusparselt_product(ops::Context& context, const Tensor& a, const Tensor& weights, const Tensor& out);
#else
inline Work cusparselt_product(ops::Context& /*context*/, const Tensor& /*a*/, const Tensor& /*weights*/,
                               const Tensor& /*out*/) {
  return {};
}
#endif

#ifdef NVC_HAVE_ONEDNN
// The column scales and bias, ReLU and rounding are fused, and the weights are reordered beforehand.
Work onednn_layer(int threads, const Tensor& a, const Tensor& weights, const ops::GemmOptions& options);
#else
inline Work onednn_layer(int /*threads*/, const Tensor& /*a*/, const Tensor& /*weights*/,
                         const ops::GemmOptions& /*options*/) {
  return {};
}
#endif

}  // namespace nvc::bench
