// A hard DepthConv's tail, forwards and backwards. Apart, its products and what lies between them move three
// times as many bytes. Each block keeps the matrices in shared memory, and its two warpgroups take turns on
// the tensor cores.
#include "apps/train/kernels/hopper/panels.cuh"
#include "apps/train/kernels/kernel.h"

namespace nvc::train {
namespace {

constexpr int kWarpgroups = 2;
constexpr int kThreads = kWarpgroups * kWarpgroup;

template <int kPanels, int kGroups>
struct TailMatrices {
  TiledMatrix<2 * kGroups * kPanels, kPanels> expand;
  TiledMatrix<kPanels, kGroups * kPanels> project;
  TiledMatrix<kPanels, kPanels> mix_out;
  float bias[2 * kGroups * kPanels * kPanel];
};

template <int kPanels, int kGroups>
__device__ __forceinline__ const auto& load_matrices(const TailWeights& weights, bool with_mix_out) {
  extern __shared__ __align__(1024) std::uint8_t memory[];
  auto& matrices = *reinterpret_cast<TailMatrices<kPanels, kGroups>*>(memory);
  matrices.expand.template fill<kThreads>(weights.expand);
  matrices.project.template fill<kThreads>(weights.project);
  if (with_mix_out) matrices.mix_out.template fill<kThreads>(weights.mix_out);
  for (int i = threadIdx.x; i < 2 * kGroups * kPanels * kPanel; i += kThreads)
    matrices.bias[i] = weights.bias[i];
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  return matrices;
}

// Calls body(rows) for each of the warpgroup's turns, while the next one's inputs come into the cache.
template <class Body>
__device__ __forceinline__ void for_own_rows(const Grid& first_input, const Grid& second_input,
                                             const Body& body) {
  const int count = first_input.rows();
  const int stride = gridDim.x * kWarpgroups * kPanel;
  // The shuffle tells the compiler that the warp stays together.
  const int warpgroup = __shfl_sync(cuda::kAllLanes, threadIdx.x / kWarpgroup, 0);
  for (int first = (warpgroup * gridDim.x + blockIdx.x) * kPanel; first < count; first += stride) {
    const OwnRows next(first + stride, count);
    next.prefetch(first_input);
    next.prefetch(second_input);
    body(OwnRows(first, count));
  }
}

// Runs the products that `start` queues into these sums.
template <int kCount, class Start>
__device__ __forceinline__ void add_products(PanelSums* const (&sums)[kCount], const Start& start) {
#pragma unroll
  for (PanelSums* own : sums) own->pin();
  cuda::begin_products();
  start();
  cuda::commit_products();
  cuda::await_products<0>();
#pragma unroll
  for (PanelSums* own : sums) own->pin();
}

template <int kPanels, int kGroups>
__global__ void __launch_bounds__(kThreads, 1) tail_kernel(const __grid_constant__ DepthConvTail args) {
  const auto& matrices = load_matrices<kPanels, kGroups>(args.weights, true);
  for_own_rows(args.input, args.filtered, [&](const OwnRows& rows) {
    PanelSums total[kPanels];
    PanelSums values[kPanels];
    PanelWords rounded[kPanels];
    const auto add_to_total = [&](const auto& matrix, int first_column) {
      round_panels(values, rounded);
      add_products({&total[0], &total[kPanels - 1]}, [&] {
#pragma unroll
        for (int i = 0; i < kPanels * kPanels; ++i)
          matrix.template multiply<false>(i % kPanels, first_column + i / kPanels, rounded[i / kPanels],
                                          total[i % kPanels]);
      });
    };
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      values[panel].set(rows.load(args.filtered, panel));
      total[panel].set(rows.load(args.input, panel));
    }
    add_to_total(matrices.mix_out, 0);
    PanelWords u[kPanels];
    round_panels(total, u);
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) rows.store(args.u, panel, u[panel]);

#pragma unroll 1
    for (int group = 0; group < kGroups; ++group) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        const int first = 2 * group * kPanels + panel;
        PanelSums other;
        values[panel].set(matrices.bias + first * kPanel);
        other.set(matrices.bias + (first + kPanels) * kPanel);
        add_products({&values[panel], &other}, [&] {
#pragma unroll
          for (int i = 0; i < kPanels; ++i) {
            matrices.expand.template multiply<false>(first, i, u[i], values[panel]);
            matrices.expand.template multiply<false>(first + kPanels, i, u[i], other);
          }
        });
#pragma unroll
        for (int i = 0; i < 32; ++i)
          values[panel].values[i] = hard_wsilu(values[panel].values[i]) + hard_wsilu(other.values[i]);
      }
      add_to_total(matrices.project, group * kPanels);
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel)
        rows.store(args.hidden, group * kPanels + panel, rounded[panel]);
    }
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) rows.store(args.output, panel, total[panel].packed());
  });
}

template <int kPanels, int kGroups>
__global__ void __launch_bounds__(kThreads, 1)
    tail_kernel(const __grid_constant__ DepthConvTailBackward args) {
  const auto& matrices = load_matrices<kPanels, kGroups>(args.weights, false);
  for_own_rows(args.u, args.output_gradient, [&](const OwnRows& rows) {
    PanelWords u[kPanels];
    PanelWords by_output[kPanels];
    PanelSums by_u[kPanels];
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      u[panel] = rows.load(args.u, panel);
      by_u[panel].set(by_output[panel] = rows.load(args.output_gradient, panel));
    }
    float* const bias_sums =
        static_cast<float*>(args.bias_sums.data) + row_offset(rows.strip(), args.bias_sums.channels);
#pragma unroll 1
    for (int hidden = 0; hidden < kGroups * kPanels; ++hidden) {
      PanelSums by_hidden{};
#pragma unroll
      for (int square = 0; square < 2; ++square) {
        const int own = (hidden / kPanels * 2 + square) * kPanels + hidden % kPanels;
        PanelSums product;
        product.set(matrices.bias + own * kPanel);
        add_products({&product, &by_hidden}, [&] {
#pragma unroll
          for (int i = 0; i < kPanels; ++i) {
            matrices.expand.template multiply<false>(own, i, u[i], product);
            if (square == 0) matrices.project.template multiply<true>(i, hidden, by_output[i], by_hidden);
          }
        });
#pragma unroll
        for (int i = 0; i < 32; ++i)
          product.values[i] = by_hidden.values[i] * hard_wsilu_slope(product.values[i]);
        product.store_column_sums(bias_sums + own * kPanel, rows.strip() < args.bias_sums.rows());
        const PanelWords by_product = product.packed();
        rows.store(args.product_gradient, own, by_product);
        add_products({&by_u[0], &by_u[kPanels - 1]}, [&] {
#pragma unroll
          for (int i = 0; i < kPanels; ++i)
            matrices.expand.template multiply<true>(own, i, by_product, by_u[i]);
        });
      }
    }
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) rows.store(args.u_gradient, panel, by_u[panel].packed());
  });
}

template <int kPanels, int kGroups, class Args>
bool try_launch(cudaStream_t stream, const Args& args) {
  if (args.u.channels != kPanels * kPanel || args.weights.groups != kGroups) return false;
  void (*const kernel)(Args) = tail_kernel<kPanels, kGroups>;
  constexpr int kBytes = sizeof(TailMatrices<kPanels, kGroups>);
  cuda::allow_shared_memory(kernel, kBytes);
  int processors = 0;
  cuda::check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0), "launching a kernel");
  // As few blocks as need no more turns, which leaves room for other streams.
  const int turns = ceil_div(args.u.rows(), kWarpgroups * kPanel);
  kernel<<<ceil_div(turns, ceil_div(turns, processors)), kThreads, kBytes, stream>>>(args);
  cuda::check(cudaGetLastError(), "launching a kernel");
  return true;
}

}  // namespace

bool run_on_hopper(void* stream, const HopperKernel& kernel) {
  return std::visit(
      [stream = static_cast<cudaStream_t>(stream)](const auto& args) {
        return try_launch<2, 2>(stream, args) || try_launch<2, 1>(stream, args) ||
               try_launch<1, 2>(stream, args);
      },
      kernel);
}

}  // namespace nvc::train
