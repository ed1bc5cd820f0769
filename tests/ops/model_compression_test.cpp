// Calibration, pruning with it, and the choice of each layer's form.
#include <numeric>

#include "kernels/ops/gemm.h"
#include "nn/compress/compression_plan.h"
#include "nn/compress/input_samples.h"
#include "nn/compress/pruning.h"
#include "nn/layers/ldlq.h"
#include "tests/ops/support.h"
#include "tests/support/coding.h"
#include "tests/support/tiny_model.h"

namespace nvc::test {
namespace {

TEST(Pruning, MovesAWeightOntoTheInputThatCopiesIt) {
  // Inputs 0 and 3 are all but equal, and so are 1 and 2.
  const Values hessian = {1.001F, 0, 0, 1, 0, 1.001F, 1, 0, 0, 1, 1.001F, 0, 1, 0, 0, 1.001F};
  const Values kept = RowPruner(4, hessian).prune({5, 1, 2, 4});
  EXPECT_EQ(std::count(kept.begin(), kept.end(), 0.0F), 2);
  EXPECT_NEAR(kept[0] + kept[3], 9, 0.01);
  EXPECT_NEAR(kept[1] + kept[2], 3, 0.01);
  EXPECT_EQ(RowPruner(4, {}).prune({5, 1, 2, -4}), (Values{5, 0, 0, -4}));
  EXPECT_EQ(RowPruner(4, hessian).prune({5, 0, 0, 4}), (Values{5, 0, 0, 4}));
}

// The squared error of a matrix's outputs, over all bands.
double output_error(const Model& changed, const Model& original, const std::string& matrix,
                    const Hessians& hessians) {
  const std::size_t rows = original.array<float>(matrix + ".scales").size();
  const std::size_t depth = original.array<std::int8_t>(matrix + ".weights").size() / rows;
  const auto weight = [&](const Model& model, std::size_t at) {
    return model.array<float>(matrix + ".scales")[at / depth] *
           static_cast<float>(model.array<std::int8_t>(matrix + ".weights")[at]);
  };
  double total = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    Values errors;
    for (std::size_t at = row * depth; at < (row + 1) * depth; ++at)
      errors.push_back(weight(changed, at) - weight(original, at));
    const Values& hessian = hessians[row * hessians.size() / rows];
    for (std::size_t k = 0; k < depth; ++k)
      total += errors[k] * std::inner_product(errors.begin(), errors.end(), &hessian[k * depth], 0.0);
  }
  return total;
}

void expect_samples_to_help(bool depth_conv) {
  const auto model = std::make_shared<const Model>(random_tiny_model(depth_conv));
  Trial trial(*all_devices().back());
  Case t(trial, 1);
  const auto sample = [&](std::uint32_t seed) {
    InputSamples samples(*model, 300, seed);
    Engine engine(all_devices().back(), model);
    engine.on_node = [&](Queue& queue, const Executor& executor, const Node& node) {
      samples.take(queue, executor, node);
    };
    static_cast<void>(encode(engine, make_clip(t.random, {160, 128}, 3), {.low_delay = true}));
    return samples;
  };
  const InputSamples seen = sample(1);
  const InputSamples unseen = sample(2);
  for (const Layer& layer : model->layers()) {
    const std::string& name = layer.name();
    if (name != "late" && name != "up") continue;
    std::vector<std::string> matrices;
    std::vector<Hessians> known;
    std::vector<Hessians> actual;
    for (const MatrixGroup& group : matrix_groups(layer)) {
      std::ranges::copy(group.matrices, std::back_inserter(matrices));
      std::ranges::copy(seen.hessians(t.context, group), std::back_inserter(known));
      std::ranges::copy(unseen.hessians(t.context, group), std::back_inserter(actual));
    }
    ASSERT_EQ(matrices.size(), name == "late" && depth_conv ? 4 : 2);
    ASSERT_EQ(known.at(1).size(), name == "late" ? 2 : 4);
    const auto gain = [&](std::size_t index, bool prunes) {
      const auto error = [&](const Hessians& hessians) {
        Model changed = *model;
        prunes ? prune_matrix(changed, matrices[index], hessians)
               : trellis_code_matrix(t.context, changed, matrices[index], 3, hessians);
        return output_error(changed, *model, matrices[index], actual.at(index));
      };
      return error(known.at(index)) / error({});
    };
    EXPECT_LT(gain(1, false), 0.85) << name;
    for (std::size_t index = 1; index < matrices.size(); ++index)
      EXPECT_LT(gain(index, true), 0.85) << matrices[index];
  }
}

TEST(Calibration, SamplesOfOneClipLessenTheErrorOnAnother) {
  for (const bool depth_conv : {false, true}) expect_samples_to_help(depth_conv);
}

TEST(Calibration, AnErrorTwiceAsLargeHasFourTimesTheEnergy) {
  const Model model = random_tiny_model();
  Trial trial(*all_devices().back());
  Case t(trial, 1);
  const std::vector<Layer> layers = model.layers();
  const std::string matrix =
      matrix_groups(*std::ranges::find(layers, "up", &Layer::name)).at(0).matrices.at(0);
  const std::size_t depth =
      model.array<std::int8_t>(matrix + ".weights").size() / model.array<float>(matrix + ".scales").size();
  Values identity(depth * depth);
  for (std::size_t k = 0; k < depth; ++k) identity[k * depth + k] = 1;

  Model changed = model;
  trellis_code_matrix(t.context, changed, matrix, 2);
  const double error = output_error(changed, model, matrix, {identity});
  magnify_error(changed, model, matrix, 2);
  EXPECT_NEAR(output_error(changed, model, matrix, {identity}) / error, 4, 0.02);
  EXPECT_EQ(stored_form(changed, matrix + ".weights").packing, Packing::kNone);
}

LayerChoices layer_of(double weights, double loss_at_two_bits, double sparse_loss) {
  LayerChoices layer{
      weights, weights, {{Packing::kNone, 8, weights}, {Packing::kSparse, 8, weights * 5 / 8, sparse_loss}}};
  for (int bits = 2; bits <= 6; ++bits)
    layer.forms.push_back(
        {Packing::kTrellis, bits, weights * bits / 8, loss_at_two_bits * std::pow(4, 2 - bits)});
  return layer;
}

TEST(CompressionPlan, SpendsBitsWhereTheyLoseLeast) {
  const std::vector layers = {layer_of(800, 0.16, 1), layer_of(800, 0.01, 1), layer_of(800, 0.16, 0.2)};
  const auto forms = [&](const CompressionGoals& goals) {
    std::string text;
    for (const LayerForm& form : plan_compression(layers, goals))
      text += form.packing == Packing::kSparse ? "s" : std::to_string(form.bits);
    return text;
  };
  EXPECT_EQ(forms({2400, 0, 0}), "888");
  EXPECT_EQ(forms({2400, 0, 1}), "868");
  EXPECT_EQ(forms({2400, 800, 801}), "66s");
  EXPECT_EQ(forms({1300, 0, 0}), "535");
  EXPECT_EQ(forms({1100, 1, 0}), "42s");
  EXPECT_EQ(forms({1, 0, 0}), "222");
}

TEST(CompressionPlan, CountsALayerThatCanOnlyBeSparse) {
  const LayerChoices pruned{800, 800, {{Packing::kSparse, 8, 500}}};
  const std::vector<LayerForm> plan = plan_compression({layer_of(800, 0.16, 0), pruned}, {700, 800, 0});
  EXPECT_EQ(plan.at(0).packing, Packing::kTrellis);
  EXPECT_EQ(plan.at(1).packing, Packing::kSparse);
}

TEST(Calibration, TheCoreKernelsFindTheSameStrings) {
  on_every_backend([](Case& t) {
    Context core(t.context.device(), t.context.queue(), CoreKernels{});
    const TrellisLayout layout{{10, 2, 1, 0, DecodeMode::k1Mad}, 32, 48};
    const Tensor weights = t.uniform(kF32, {32, 48}, -2, 2);
    const Tensor x = t.uniform(kF32, {200, 48}, -1, 1);
    const auto strings = [&](Context& context) {
      const Tensor rotated = Hadamard(context, 48).apply(context, weights);
      return t.read(find_strings(context, layout, {}, rotated, mm(context, x.transposed(), x)));
    };
    EXPECT_EQ(strings(core), strings(t.context));
  });
}

}  // namespace
}  // namespace nvc::test
