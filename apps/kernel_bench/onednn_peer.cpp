// Guarded, as the linter reads every source whether or not the library is there.
#ifdef NVC_HAVE_ONEDNN

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "apps/kernel_bench/peers.h"

namespace nvc::bench {

Work onednn_layer(int threads, const Tensor& a, const Tensor& weights, const ops::GemmOptions& options) {
  using dnnl::memory;
  using Type = memory::data_type;
  using Order = memory::format_tag;
  omp_set_num_threads(threads);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const memory::dim n = weights.extent(0);
  const memory::dim k = weights.extent(1);
  const memory source({a.shape, Type::s8, Order::ab}, engine, a.data);
  const memory bias({{1, n}, Type::f32, Order::ab}, engine, options.column_bias.data);
  const memory scales({{n}, Type::f32, Order::a}, engine, options.column_scales.data);
  const memory out({options.out.shape, Type::s8, Order::ab}, engine, options.out.data);
  const memory out_step({{1}, Type::f32, Order::a}, engine);
  *static_cast<float*>(out_step.get_data_handle()) = 1 / options.output_scale;

  dnnl::post_ops activation;
  activation.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(activation);
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 1 << 1);
  attributes.set_scales_mask(DNNL_ARG_DST, 0);
  const dnnl::matmul::primitive_desc plan(engine, source.get_desc(), {{k, n}, Type::s8, Order::any},
                                          bias.get_desc(), out.get_desc(), attributes);
  memory plain({{k, n}, Type::s8, Order::ba}, engine, weights.data);
  memory packed(plan.weights_desc(), engine);
  dnnl::reorder(plain, packed).execute(stream, plain, packed);
  stream.wait();

  const std::unordered_map<int, memory> arguments = {{DNNL_ARG_SRC, source},
                                                     {DNNL_ARG_WEIGHTS, packed},
                                                     {DNNL_ARG_BIAS, bias},
                                                     {DNNL_ARG_DST, out},
                                                     {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, scales},
                                                     {DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, out_step}};
  return [=, product = dnnl::matmul(plan)](int /*call*/) mutable {
    product.execute(stream, arguments);
    stream.wait();
  };
}

}  // namespace nvc::bench

#endif
