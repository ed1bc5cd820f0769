#include "apps/train/data/sampler.h"
#include "apps/train/network/blocks.h"
#include "nn/backward/backward_pass.h"
#include "tests/train/plain_network.h"

namespace nvc::train {
namespace {

enum class Blocks { kPlain, kDepthConv, kHard };

// Every path matters in it, and its scales are wide enough that no symbol is an outlier.
Model lively_model(Blocks blocks) {
  Architecture architecture = architecture_named("tiny");
  GraphSizes& sizes = architecture.graphs[0];
  sizes.fine = 64;
  sizes.coarse = 128;
  sizes.bands = {{384}};
  for (auto& [stage, count] : sizes.blocks) count = 1;
  sizes.depth_conv = blocks == Blocks::kDepthConv;
  sizes.subpel_kernel = sizes.depth_conv ? 3 : 0;
  if (blocks == Blocks::kHard) {
    sizes.hard_depth_conv = true;
    sizes.subpel_kernel = sizes.blocks["enc4"] = sizes.blocks["dec4"] = 1;
    sizes.finest = 32;
    sizes.bands = {{128, 2}, {256, 1}};
  }
  Model model = new_model(architecture, 1);
  const WeightLayout layout(model);
  std::vector<float> values = layout.read(model);
  const Tensor flat = at::from_blob(values.data(), {layout.size()});
  flat.add_(at::randn_like(flat), 0.01);
  for (const auto& [name, parameter] : layout.parameters()) {
    if (name.ends_with(".bias") && (name.starts_with("heads.") || name.starts_with("hyper_prior.")))
      flat.narrow(0, parameter.offset, parameter.size()).add_(2.5);
  }
  layout.write(values, model);
  return model;
}

void expect_plain_agrees(const Compute& compute, Blocks blocks, double tolerance) {
  at::manual_seed(1);
  const Parameters parameters(compute, lively_model(blocks));
  std::vector settings{setting_for(parameters.start(), {90, 0, 0}),
                       setting_for(parameters.start(), {120, 2, 220})};
  settings[1].seed = 7;
  const Settings table(compute, 2);
  table.assign(settings);
  // Every level but the finest has an odd side, and the finer ones are taller than a strip.
  NetworkRun run(parameters, parameters.start().graphs[0], table, 48, 144);
  for (TensorId port = 0; port < kResidualPort; ++port)
    run.tensor(port).copy_(at::randn(run.tensor(port).sizes()));
  const Tensor bits = run.forward();
  const PlainNetwork reference(parameters, run, settings, tolerance);

  const std::vector<float> bit_weights = {1.5F, 4};
  Tensor loss = (reference.bits() * at::tensor(bit_weights)).sum();
  Tensor fused_loss = (bits * compute.upload(bit_weights, at::kFloat)).sum();
  for (const Port port : {kResidualPort, kGatesPort}) {
    const Tensor slopes = at::randn(run.tensor(port).sizes());
    fused_loss = fused_loss + (run.tensor(port) * slopes.to(bits.device())).sum();
    loss = loss + (reference.tensor(port) * slopes).sum();
  }
  loss.backward();
  parameters.set_gradients({parameters.differentiate(fused_loss)});
  const Tensor& gradients = parameters.collect_gradients();
  for (const auto& [name, parameter] : parameters.layout().parameters()) {
    // A value that is rounded across an activation's corner changes its slope by much.
    const bool has_corner =
        blocks == Blocks::kHard &&
        (has_part(name, "mix_in") || has_part(name, "expand") || name.ends_with(".0.bias"));
    EXPECT_LT(relative_error(gradients.narrow(0, parameter.offset, parameter.size()),
                             reference.gradients().narrow(0, parameter.offset, parameter.size())),
              has_corner ? 0.08 : tolerance)
        << name;
  }
}

TEST(Gradients, TheFusedFunctionsAgreeWithPlainOperations) {
  for (const auto& device : training_devices()) {
    SCOPED_TRACE(device->name());
    for (const Blocks blocks : {Blocks::kPlain, Blocks::kDepthConv, Blocks::kHard}) {
      SCOPED_TRACE(static_cast<int>(blocks));
      // A DepthConv rounds four times in a row, so one value rounded the other way changes its whole
      // position.
      expect_plain_agrees(Compute(device, at::kFloat), blocks, blocks == Blocks::kPlain ? 0.004 : 0.01);
      expect_plain_agrees(Compute(device, at::kBFloat16), blocks, 0.03);
    }
  }
}

// A block's output and all its gradients, from the same numbers whatever the type.
Tensors block_results(const Compute& compute, int side, int channels, int groups) {
  at::manual_seed(2);
  Tensors leaves;
  const auto leaf = [&](at::IntArrayRef sizes, double bound) {
    const auto type = sizes.size() == 1 ? at::kFloat : compute.product_type();
    return leaves.emplace_back(
        uniform(compute, sizes, at::kBFloat16, -bound, bound).to(type).requires_grad_());
  };
  const Tensor input = leaf({3, side, side + 2, channels}, 1);
  const std::int64_t hidden = row_offset(groups, channels);
  const Tensor output = hard_depth_conv(compute, input,
                                        {.depthwise = leaf({row_offset(kTaps, channels)}, 1),
                                         .expand = leaf({2 * hidden, channels}, 0.1),
                                         .bias = leaf({2 * hidden}, 0.5),
                                         .project = leaf({channels, hidden}, 0.1),
                                         .groups = groups,
                                         .mix_in = leaf({channels, channels}, 0.1),
                                         .mix_in_bias = leaf({channels}, 0.3),
                                         .mix_out = leaf({channels, channels}, 0.1)});
  Tensors results =
      gradients_of((output * uniform(compute, output.sizes(), at::kFloat, -1, 1)).sum(), leaves);
  results.push_back(output.detach());
  for (Tensor& result : results) result = result.cpu();
  return results;
}

// On Hopper only bf16 takes the fused tail, and these are enough rows for several turns of it.
TEST(Gradients, AHardDepthConvInBf16AgreesWithFloats) {
  for (const auto& device : training_devices()) {
    const int side = device->is_gpu() ? 111 : 9;
    for (const auto& [channels, groups] : {std::pair{64, 2}, {128, 1}, {128, 2}, {256, 1}}) {
      const Tensors found = block_results(Compute(device, at::kBFloat16), side, channels, groups);
      const Tensors expected = block_results(Compute(device, at::kFloat), side, channels, groups);
      for (std::size_t i = 0; i < found.size(); ++i)
        EXPECT_LT(relative_error(found[i], expected[i]), 0.06)
            << device->name() << ' ' << channels << ' ' << i;
    }
  }
}

Tensor on_host(const TensorView& view) {
  return at::from_blob(view.data, {1, view.height, view.width, view.channels},
                       view.element == Element::kFloat ? at::kFloat : at::kBFloat16);
}

// So that a block does as much as its shortcut.
Model with_strong_blocks(Model model) {
  for (auto& [name, array] : model.arrays) {
    if (!name.ends_with(".project.scales") && !name.ends_with(".mix_out.scales")) continue;
    for (float& scale : std::get<std::vector<float>>(array)) scale *= 5;
  }
  return model;
}

TEST(Gradients, TheEncodersBackwardPassAgreesWithAutograd) {
  const Compute compute(training_devices().front());
  for (const Blocks blocks : {Blocks::kPlain, Blocks::kHard}) {
    at::manual_seed(3);
    const Model model = with_strong_blocks(lively_model(blocks));
    const Parameters parameters(compute, model);
    const Graph& graph = parameters.start().graphs[0];
    const Settings table(compute, 1);
    table.assign({setting_for(model, {120, 2, 220})});
    NetworkRun run(parameters, graph, table, 80, 48);
    for (TensorId port = 0; port < kResidualPort; ++port) run.tensor(port).normal_();
    static_cast<void>(run.forward());

    const DeviceModel weights(compute.device(), model);
    const BackwardModel backward(compute.device(), model);
    const BackwardGraph& part = backward.graphs().at(0);
    const Executor executor(weights, part.graph, Direction::kDecode, 80, 48);
    for (const auto& [name, id] : part.graph.outputs)
      on_host(executor.tensor(id)).copy_(run.tensor(id).detach());
    BackwardPass pass(compute.device(), compute.queue(), backward);
    Tensor loss = at::zeros({});
    for (const Port port : {kResidualPort, kGatesPort})
      loss = loss + (run.tensor(port) * on_host(pass.seed(executor, port)).normal_().clone()).sum();
    std::vector<Tensor> tensors;
    for (const BackwardNode& step : part.nodes) {
      const Node& node = graph.nodes[step.index];
      if (const auto* op = std::get_if<LatentOp>(&node.op))
        tensors.insert(tensors.begin(), {run.tensor(node.output), run.tensor(op->parameters)});
    }
    const Tensors expected = gradients_of(loss, tensors);
    auto next = expected.begin();
    pass.run(part, executor, [&](const Node& node, const PassGradients& gradients) {
      const Tensor& wanted = *next++;
      Tensor found = at::zeros_like(wanted);
      if (gradients.values.data != nullptr) found += on_host(gradients.values);
      if (gradients.merged.data != nullptr)
        found += PlainNetwork::by_phase(on_host(gradients.merged), wanted.size(3),
                                        std::get<LatentOp>(node.op).mask);
      EXPECT_LT(relative_error(found, wanted), 0.05) << graph.tensors[node.output].name;
      on_host(gradients.parameters).copy_(*next++);
    });
    EXPECT_TRUE(next == expected.end());
  }
}

TEST(Gradients, TheDistortionAgreesWithFiniteDifferences) {
  for (const auto& device : training_devices()) {
    at::manual_seed(2);
    const Compute compute(device);
    const Tensor pictures = uniform(compute, {4, 2, 32 * 16 * 3 / 2}, at::kShort, 7500, 8500);
    const auto view = [&](int index) { return PictureView{data_of<Sample>(pictures[index]), 32, 16}; };
    const Settings settings(compute, 2);
    settings.assign({{.search = {5}}, {.search = {11}}});
    const Tensors inputs = {uniform(compute, {2, 2, 4, kCellChannels}, at::kFloat, -2, 2),
                            uniform(compute, {2, 2, 4, kGateChannels}, at::kFloat, -1.2, 1.2)};
    const auto errors = [&](const Tensors& given) {
      return reconstruct(compute, {view(0), view(1), view(2), settings.data()}, given[0], given[1], view(3))
          .sum(at::kDouble);
    };
    const auto error = [&] { return errors(inputs).item<double>(); };
    const Tensors leaves{inputs[0].clone().set_requires_grad(true),
                         inputs[1].clone().set_requires_grad(true)};
    const Tensors gradients = gradients_of(errors(leaves), leaves);
    for (int i = 0; i < 2; ++i) {
      const Tensor nudge =
          uniform(compute, inputs.at(i).sizes(), at::kFloat, 0, 0.002) * (gradients.at(i) + 1e-9).sign();
      const auto predicted_rise = (2 * nudge * gradients.at(i)).sum().item<double>();
      inputs.at(i).add_(nudge);
      const double above = error();
      inputs.at(i).sub_(nudge, 2);
      EXPECT_NEAR((above - error()) / predicted_rise, 1, 0.01) << device->name() << ", input " << i;
    }
  }
}

}  // namespace
}  // namespace nvc::train
