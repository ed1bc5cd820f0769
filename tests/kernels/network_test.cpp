#include "kernels/gradient/blocks.h"
#include "tests/support/tensors.h"

namespace nvc::test {
namespace {

Element any_element(Random& random) { return random.pick({Element::kBf16, Element::kFloat}); }

LinearArgs random_linear(Trial& trial, Random& random, bool float_weights) {
  const int width = random.pick({1, 2, 7, 25, 53});
  const int height = random.between(1, 5);
  const int outputs = random.pick({32, 96, 128, 288, 512});
  LinearArgs args{.input_count = random.between(1, 3), .phases = random.pick({1, 4})};
  const int rows = args.phases * outputs;
  const bool doubles = random.one_in(3);
  for (int i = 0; i < args.input_count; ++i) {
    LinearInput& input = args.inputs[i];
    input.sampling = doubles ? Sampling::kParent : static_cast<Sampling>(random.between(0, 5));
    const auto side = [&](int size) {
      if (input.sampling == Sampling::kSame) return size;
      return input.sampling == Sampling::kParent ? ceil_div(size, 2) : 2 * size - random.between(0, 1);
    };
    const int depth = random.pick({32, 96, 160, 256, i == 0 ? 512 : 64});
    input.tensor = random_tensor(
        trial, random,
        {nullptr, side(width), side(height), depth, float_weights ? Element::kFloat : any_element(random)});
    input.absolute = !float_weights && random.one_in(3);
    input.matrix = float_weights ? MatrixView{trial.input(random.reals(row_offset(rows, depth), -0.2F, 0.2F))}
                                 : random_matrix(trial, random, rows, depth);
  }
  args.bias = trial.input(random.reals(rows, -1, 1));
  if (random.one_in(2)) args.condition = trial.input(random.reals(outputs, -1, 1));
  if (random.one_in(2))
    args.addend = random_tensor(trial, random, {nullptr, width, height, outputs, any_element(random)});
  args.output = output_tensor(trial, {nullptr, width, height, outputs, any_element(random)});
  return args;
}

TEST(Linear, MatchesTheReference) {
  for (int seed = 0; seed < 40; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      trial.kernels().network.linear(trial.queue(), random_linear(trial, random, false));
    });
  }
}

TEST(Linear, SquareLayersMatchTheReference) {
  for (const auto& size : {std::pair{1, 1}, {2, 19}, {9, 3}, {51, 10}}) {
    check_all_backends(size.first, [&](Trial& trial, Random& random) {
      const TensorView shape{nullptr, size.first, size.second, 128};
      trial.kernels().network.linear(trial.queue(),
                                     {.inputs = {{.tensor = random_tensor(trial, random, shape),
                                                  .matrix = random_matrix(trial, random, 128, 128)}},
                                      .input_count = 1,
                                      .bias = trial.input(random.reals(128, -1, 1)),
                                      .output = output_tensor(trial, shape)});
    });
  }
}

TEST(Linear, FloatWeightsMatchTheReference) {
  for (int seed = 0; seed < 20; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      trial.kernels().network.float_linear(trial.queue(), random_linear(trial, random, true));
    });
  }
}

TEST(Linear, TheLargestSumsAreExact) {
  check_all_backends(0, [](Trial& trial, Random& /*random*/) {
    constexpr int kDepth = kMaxChannels;
    std::vector<std::int8_t> weights(32 * kDepth, 127);
    std::fill_n(weights.begin(), kDepth, -127);
    LinearArgs args{.input_count = 1, .bias = trial.input(std::vector(32, 0.5F))};
    args.inputs[0].tensor = upload_tensor(trial, {nullptr, 1, 1, kDepth}, std::vector(kDepth, -127.0F));
    args.inputs[0].matrix = upload_matrix(trial, weights, std::vector(32, 1.0F / 256));
    args.output = output_tensor(trial, {nullptr, 1, 1, 32, Element::kFloat});
    trial.kernels().network.linear(trial.queue(), args);
    const auto output = trial.read(args.output.floats(), 2);
    EXPECT_EQ(output[0], 0.5F + 2 * 127 * 127);
    EXPECT_EQ(output[1], 0.5F - 2 * 127 * 127);
  });
}

TEST(Linear, PairsOfWeightsAroundTheSaturationLimitAreExact) {
  for (const int sum : {128, 129, -128, -129}) {
    check_all_backends(sum, [&](Trial& trial, Random& random) {
      constexpr int kDepth = 64;
      std::vector<std::int8_t> weights(32 * kDepth);
      const int pair = 2 * random.between(0, 32 * kDepth / 2 - 1);
      weights[pair] = static_cast<std::int8_t>(sum / 2);
      weights[pair + 1] = static_cast<std::int8_t>(sum - sum / 2);
      LinearArgs args{.input_count = 1, .bias = trial.input(std::vector(32, 0.0F))};
      args.inputs[0].tensor = upload_tensor(trial, {nullptr, 1, 1, kDepth}, std::vector(kDepth, 127.0F));
      args.inputs[0].matrix = upload_matrix(trial, weights, std::vector(32, 1.0F));
      args.output = output_tensor(trial, {nullptr, 1, 1, 32, Element::kFloat});
      trial.kernels().network.linear(trial.queue(), args);
      EXPECT_EQ(trial.read(args.output.floats(), 32)[pair / kDepth], 127 * sum);
    });
  }
}

BlockArgs random_block(Trial& trial, Random& random, const TensorView& shape, bool sparse_expand,
                       bool sparse_project, bool is_depth_conv) {
  const int groups = random.between(1, 4);
  const int expand_rows = (is_depth_conv ? 2 : 1) * groups * shape.channels;
  const auto matrix = [&](bool sparse, int rows) {
    return (sparse ? random_sparse_matrix : random_matrix)(trial, random, rows, shape.channels);
  };
  return {.input = random_tensor(trial, random, shape),
          .output = output_tensor(trial, shape),
          .groups = groups,
          .depthwise = trial.input(random.reals(9 * shape.channels, -0.5F, 0.5F)),
          .expand = matrix(sparse_expand, expand_rows),
          .bias = trial.input(random.reals(expand_rows, -3, 3)),
          .project = matrix(sparse_project, groups * shape.channels),
          .mixed = is_depth_conv ? random_tensor(trial, random, shape) : TensorView{},
          .mix_out = is_depth_conv ? matrix(false, shape.channels) : MatrixView{}};
}

TEST(Block, MatchesTheReference) {
  int seed = 0;
  for (const int channels : {32, 64, 128, 256}) {
    for (const auto& size : {std::pair{1, 1}, {2, 19}, {9, 3}, {24, 2}, {51, 10}}) {
      check_all_backends(++seed, [&](Trial& trial, Random& random) {
        const TensorView shape{nullptr, size.first, size.second, channels};
        for (const bool is_depth_conv : {false, true})
          trial.kernels().network.block(trial.queue(),
                                        random_block(trial, random, shape, false, false, is_depth_conv));
      });
    }
  }
}

TEST(Block, SparseWeightsMatchTheReference) {
  int seed = 0;
  for (const int channels : {64, 128, 256}) {
    for (const auto& sparse : {std::pair{true, false}, {false, true}, {true, true}}) {
      check_all_backends(++seed, [&](Trial& trial, Random& random) {
        for (const bool is_depth_conv : {false, true}) {
          const BlockArgs args = random_block(trial, random, {nullptr, 19, 6, channels}, sparse.first,
                                              sparse.second, is_depth_conv);
          if (trial.device().name() == "avx2" || (trial.device().is_gpu() && channels >= 128)) {
            EXPECT_EQ(std::pair(args.expand.sparse, args.project.sparse), sparse);
          }
          trial.kernels().network.block(trial.queue(), args);
        }
      });
    }
  }
}

TEST(Block, OneFullGroupOfFourMakesAMatrixDense) {
  std::vector<std::int8_t> weights(128 * 128);
  std::fill_n(weights.end() - 3, 3, 1);
  for (const auto& device : all_devices()) {
    const NetworkKernels& kernels = device->kernels().network;
    std::vector<std::byte> packed(kernels.packed_matrix_bytes(128, 128));
    EXPECT_FALSE(kernels.pack_sparse_matrix != nullptr &&
                 kernels.pack_sparse_matrix(packed.data(), weights.data(), 128, 128));
  }
}

TEST(Linear, TheDeepestLayerMatchesTheReference) {
  check_all_backends(0, [](Trial& trial, Random& random) {
    LinearArgs args{.bias = trial.input(random.reals(64, -1, 1)),
                    .output = output_tensor(trial, {nullptr, 13, 3, 64})};
    for (const int depth : {kMaxChannels, kMaxChannels, kMaxLinearDepth - 2 * kMaxChannels}) {
      args.inputs[args.input_count++] = {
          .tensor = random_tensor(trial, random, {nullptr, 13, 3, depth, Element::kFloat}),
          .matrix = random_matrix(trial, random, 64, depth)};
    }
    trial.kernels().network.linear(trial.queue(), args);
  });
}

TEST(Block, AddsTheActivatedNeighbour) {
  check_all_backends(0, [](Trial& trial, Random& /*random*/) {
    constexpr int kChannels = 32;
    std::vector<std::int8_t> identity(kChannels * kChannels);
    for (int c = 0; c < kChannels; ++c) identity[c * (kChannels + 1)] = 1;
    const MatrixView matrix = upload_matrix(trial, identity, std::vector(kChannels, 1.0F));
    std::vector<float> left_neighbour(9 * kChannels);
    std::fill_n(left_neighbour.begin() + kChannels, kChannels, 1);
    std::vector<float> values(kChannels, 1.5F);
    values.resize(2 * kChannels, 10);
    const TensorView shape{nullptr, 2, 1, kChannels};
    const BlockArgs args{upload_tensor(trial, shape, values),
                         output_tensor(trial, shape),
                         1,
                         trial.input(left_neighbour),
                         matrix,
                         trial.input(std::vector(kChannels, 0.0F)),
                         matrix};
    trial.kernels().network.block(trial.queue(), args);
    const auto output = trial.read(args.output.halves(), 2 * kChannels);
    EXPECT_EQ(from_bf16(output.front()), 1.5F);
    EXPECT_EQ(from_bf16(output.back()), 10 + 1.5F * 4.5F / 6);
  });
}

TEST(Pool, MatchesTheReference) {
  for (int seed = 0; seed < 8; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const int size = random.pick({2, 4, 8});
      const TensorView input = random_tensor(
          trial, random, {nullptr, random.between(1, 19), random.between(1, 9), 96, any_element(random)});
      const TensorView output = output_tensor(trial, {nullptr, ceil_div(input.width, size),
                                                      ceil_div(input.height, size), 96, any_element(random)});
      trial.kernels().network.pool(trial.queue(), {input, output, size});
    });
  }
}

TEST(Arithmetic, RoundsTiesToEvenAndKeepsDenormals) {
  EXPECT_EQ(round_to_int(0.5F), 0);
  EXPECT_EQ(round_to_int(1.5F), 2);
  EXPECT_EQ(round_to_int(-2.5F), -2);
  EXPECT_EQ(to_bf16(reinterpret_bits<float>(0x3F808000U)), 0x3F80);
  EXPECT_EQ(to_bf16(reinterpret_bits<float>(0x3F818000U)), 0x3F82);
  EXPECT_EQ(to_bf16(reinterpret_bits<float>(0x00018000U)), 0x0002);
}

TEST(Block, StepsOfTheWayBackAgree) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const TensorView shape{nullptr, random.between(1, 9), random.between(1, 4), random.pick({32, 64, 256})};
      const auto maybe = [&] {
        return random.one_in(2) ? random_tensor(trial, random, shape) : TensorView{};
      };
      const TensorView input = random_tensor(trial, random, shape);
      trial.kernels().gradient.depthwise(
          trial.queue(),
          {input, output_tensor(trial, shape), trial.input(random.reals(9 * shape.channels, -1, 1)),
           random.one_in(2), random.one_in(2), maybe(), maybe()});
      TensorView expanded = shape;
      expanded.channels *= random.between(1, 2);
      std::vector<Bf16> values(expanded.size());
      std::ranges::generate(values,
                            [&] { return to_bf16(static_cast<float>(random.between(-64, 64)) / 16); });
      expanded.data = trial.input_and_output(values);
      trial.kernels().gradient.activation_slope(trial.queue(), {expanded, input, random.pick({0.5F, 3.0F})});
    });
  }
}

}  // namespace
}  // namespace nvc::test
