#include "apps/kernel_bench/cases.h"

#include <fmt/core.h>

#include "apps/kernel_bench/peers.h"
#include "kernels/ops/elementwise.h"
#include "kernels/ops/hadamard.h"
#include "kernels/ops/latents.h"
#include "kernels/ops/sparse.h"
#include "kernels/ops/trellis.h"

namespace nvc::bench {
namespace {

using namespace ops;
using enum DType;

using Product = std::function<void(const GemmOptions&)>;

// Our product beside its peers. The first peer, if the build has it, must leave our result in `peer_out`.
void compare_products(Bench& bench, const CaseOptions& choices, const std::string& name,
                      const Product& product, const GemmOptions& options, std::vector<Contender> peers,
                      const Tensor& peer_out) {
  for (const Tiling tiling : {Tiling{128, 1}, {128, 2}, {256, 1}, {256, 2}, {256, 4}}) {
    GemmOptions tiled = options;
    tiled.tiling = tiling;
    if (choices.tilings)
      peers.push_back({fmt::format("{} columns, clusters of {}", tiling.columns, tiling.cluster),
                       [=](int) { product(tiled); }});
  }
  bench.compare({name, [&](int) { product(options); }}, peers);
  if (peers[0].work) bench.check_agreement(options.out, peer_out, peer_out.type == kI32 ? 0 : 0.01F);
}

// A CPU takes smaller sizes, or a run would last minutes.
int large_side(const Bench& bench) { return bench.context().device().is_gpu() ? 4096 : 512; }

Tensor random_operand(Bench& bench, DType type, const Shape& shape) {
  const float peak = type == kI8 ? 127 : 1;
  return bench.random(type, shape, -peak, peak);
}

}  // namespace

void time_layers(Bench& bench, const CaseOptions& choices) {
  Context& context = bench.context();
  const bool gpu = context.device().is_gpu();
  // A 1080p frame has 129600 positions at 1/4 size, 32400 at 1/8 and 8160 at 1/16.
  for (const auto& [m, n, k] : {std::array{129600, 64, 64},
                                {129600, 128, 128},
                                {32400, 96, 128},
                                {32400, 128, 128},
                                {32400, 256, 128},
                                {32400, 128, 256},
                                {8160, 384, 128},
                                {8160, 256, 256},
                                {8160, 512, 256},
                                {8160, 256, 512}}) {
    const Tensor a = random_operand(bench, kI8, {m, k});
    const Tensor weights = random_operand(bench, kI8, {n, k});
    // oneDNN has no scale for each row.
    const GemmOptions options{.row_scales = gpu ? bench.random(kF32, {m}, 0.5F, 1) : Tensor{},
                              .column_scales = bench.random(kF32, {n}, 1e-5F, 2e-5F),
                              .column_bias = bench.random(kF32, {n}, -1, 1),
                              .activation = Activation::kRelu,
                              .output_scale = 32,
                              .out = context.empty(kI8, {m, n})};
    GemmOptions peers = options;
    peers.out = context.empty(kI8, {m, n});
    compare_products(
        bench, choices, fmt::format("int8 layer, {} x {} x {}", m, n, k),
        [&](const GemmOptions& with) { gemm(context, a, weights.transposed(), with); }, options,
        {gpu ? Contender{"cuBLASLt and an epilogue", cublaslt_layer(context, a, weights, peers)}
             : Contender{"oneDNN", onednn_layer(choices.threads, a, weights, peers)}},
        peers.out);
  }
}

void time_dense(Bench& bench, const CaseOptions& choices) {
  Context& context = bench.context();
  const int side = large_side(bench);
  for (const DType type : {kI8, kF16}) {
    const Tensor a = random_operand(bench, type, {side, side});
    const Tensor weights = random_operand(bench, type, {side, side});
    const Tensor peer_out = context.empty(type == kI8 ? kI32 : kF16, {side, side});
    compare_products(
        bench, choices, fmt::format("{} GEMM, {} cubed", name_of(type), side),
        [&](const GemmOptions& with) { gemm(context, a, weights.transposed(), with); },
        {.out = context.empty(peer_out.type, peer_out.shape)},
        {{"cuBLASLt",
          context.device().is_gpu() ? cublaslt_product(context, a, {weights}, peer_out) : Work{}}},
        peer_out);
  }
}

void time_sparse(Bench& bench, const CaseOptions& choices) {
  Context& context = bench.context();
  const int side = large_side(bench);
  for (const DType type : {kI8, kF16}) {
    // Each group keeps a random one of its first two values, and of its last two.
    const Tensor first = bench.random(kBool, {side, side / 2, 1}, 0, 1);
    const Tensor signs = context.from_floats(kF32, {2}, {1, -1});
    const Tensor mask = context.empty(kBool, {side, side / 2, 2});
    map(context, MapOp::kAddMultiply, {first, context.from_floats(kF32, {2}, {0, -1}), signs}, {mask});
    const Tensor unpruned = random_operand(bench, type, {side, side});
    const Tensor a = context.empty(type, {side, side});
    map(context, MapOp::kMultiply, {unpruned, mask.reshaped(a.shape)}, {a});

    const auto [values, metadata] = compress(context, a);
    const SparseMatrix sparse(context, values, metadata);
    const Tensor weights = random_operand(bench, type, {side, side});
    const Tensor peer_out = context.empty(type == kI8 ? kI32 : kF16, {side, side});
    const GemmOptions dense{.out = context.empty(peer_out.type, peer_out.shape)};
    compare_products(
        bench, choices, fmt::format("2:4 {} GEMM, {} cubed", name_of(type), side),
        [&](const GemmOptions& with) { sparse.multiply(context, weights.transposed(), with); },
        {.out = context.empty(peer_out.type, peer_out.shape)},
        {{"cuSPARSELt",
          context.device().is_gpu() ? cusparselt_product(context, a, weights, peer_out) : Work{}},
         {"our dense GEMM", [&](int) { gemm(context, unpruned, weights.transposed(), dense); }}},
        peer_out);
  }
}

void time_trellis(Bench& bench, const CaseOptions& /*choices*/) {
  Context& context = bench.context();
  const int side = 2 * large_side(bench);
  const Tensor x = bench.random(kF16, {1, side}, -1, 1);
  const Tensor table = bench.random(kF16, {512, 2}, -2, 2);
  for (const int bits : {2, 3, 4}) {
    const TrellisLayout layout{{.bits_per_weight = bits}, side, side};
    // Eight matrices take turns, so that none is still in the cache.
    const Tensor strings = bench.random(kI16, {8 * layout.tiles(), layout.tile_words()}, -32768, 32767);
    const auto weights = [&](int call) {
      return TrellisWeights{layout, strings.slice(0, call % 8 * layout.tiles(), layout.tiles()), table};
    };
    const Tensor peer_out = context.empty(kF16, {1, side});
    const Work peer = context.device().is_gpu()
                          ? cublaslt_product(context, x,
                                             {decode_trellis(context, weights(0), kF16),
                                              decode_trellis(context, weights(1), kF16)},
                                             peer_out)
                          : Work{};
    bench.compare({fmt::format("{}-bit trellis product, {} x {}, batch 1", bits, side, side),
                   [&](int call) { static_cast<void>(trellis_product(context, weights(call), x)); }},
                  {{"cuBLASLt fp16", peer}});
    if (bits == 2) {
      const Hadamard rotation(context, side);
      const Tensor signs = bench.random(kF32, {side}, -1, 1);
      const auto layer = [&](int call) {
        const Tensor product = trellis_product(
            context, weights(call), rotation.apply(context, x, {.transposed = true, .before = signs}));
        static_cast<void>(rotation.apply(context, product, {.after = signs, .out_type = kF16}));
      };
      bench.compare({"the same with both rotations", layer}, {{"cuBLASLt fp16", peer}});
    }
    if (!peer) continue;
    peer(0);
    bench.check_agreement(trellis_product(context, weights(0), x), peer_out, 0.01F);
  }
}

void time_latents(Bench& bench, const CaseOptions& /*choices*/) {
  Context& context = bench.context();
  const ScaleTable table(context);
  // The latents of one 1080p frame, which fit in a GPU's cache, and of many, which do not.
  for (const int frames : {1, context.device().is_gpu() ? 32 : 4}) {
    const Shape shape = {frames, 128, 68, 120};
    const Tensor y = bench.random(kF16, shape, -20, 20);
    const Tensor means = bench.random(kF16, shape, -2, 2);
    const Tensor scales = bench.random(kF16, shape, 0, 2);
    const Tensor mask = pass_mask(context, kF16, shape, 2, 0);
    const Tensor spare = context.zeros(kU8, {16 * y.size()});
    // `bytes` are those read and written for each element.
    const auto time = [&](const char* name, double bytes, const std::function<void()>& operation) {
      const auto half = static_cast<std::size_t>(bytes * static_cast<double>(y.size()) / 2) / 256 * 256;
      bench.compare(
          {fmt::format("{}, {} x 128 x 68 x 120", name, frames), [&](int) { operation(); }},
          {{"a copy", [&](int) { context.queue().copy(spare.data, spare.as<char>() + half, half); }}});
    };
    time("process_with_mask", 16,
         [&] { static_cast<void>(process_with_mask(context, y, scales, means, mask, 0.12F)); });
    time("combine_for_reading_2x", 5, [&] { combine_for_reading_2x(context, y, mask); });
    time("restore_y_2x", 7,
         [&] { static_cast<void>(restore_y_2x(context, y.slice(1, 0, 64), means, mask)); });
    time("round_and_to_int8", 5, [&] { static_cast<void>(round_and_to_int8(context, y)); });
    time("clamp_reciprocal_with_quant", 8,
         [&] { static_cast<void>(clamp_reciprocal_with_quant(context, scales, y, 0.5F)); });
    time("build_index_dec with skip", 4,
         [&] { static_cast<void>(build_index_dec(context, scales, table, 0.12F)); });
    time("build_index_enc", 6, [&] { static_cast<void>(build_index_enc(context, y, scales, table)); });
    // Of these scales, 94% are kept.
    time("list_kept_indexes", 4 + 2 * 0.94,
         [&] { static_cast<void>(list_kept_indexes(context, y, scales, table, 0.12F)); });
  }
}

}  // namespace nvc::bench
