#include "apps/train/model/graph_builder.h"
#include "apps/train/trainer.h"
#include "apps/train/validation/comparison.h"
#include "apps/train/validation/validation.h"
#include "nn/layers/weight_compression.h"
#include "nn/model_file.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"
#include "tests/support/scratch_folder.h"
#include "tests/train/fixtures.h"

namespace nvc::train {
namespace {

// Noise makes enough symbols that single roundings, which differ with the order of sums, average out. In a
// periodic picture they would change whole vectors.
std::string noisy_clip(const FrameLayout& layout, int length) {
  std::string clip =
      "YUV4MPEG2 W" + std::to_string(layout.width) + " H" + std::to_string(layout.height) + " F25:1\n";
  test::Random random(1);
  for (const Frame& frame : test::make_clip(random, layout, length, 6).frames)
    clip.append("FRAME\n").append(frame.data(), frame.data() + layout.bytes());
  return clip;
}

TEST(Training, PredictsTheRealCodec) {
  const test::ScratchFolder folder;
  folder.write("in.y4m", noisy_clip({302, 186}, 5));
  for (const auto& device : training_devices()) {
    for (const EncoderOptions& options :
         {EncoderOptions{.quality = 75}, {.quality = 90, .low_delay = true}}) {
      const auto [trainer, codec] =
          compare_with_codec(device, default_model(), folder.path("in.y4m"), {}, options);
      EXPECT_NEAR(trainer.bits / codec.bits, 1, 0.01) << device->name();
      EXPECT_NEAR(trainer.weighted_psnr(), codec.weighted_psnr(), 0.03) << device->name();
    }
  }
}

TEST(Training, ImprovesANewModelWithAndWithoutACudaGraph) {
  for (const auto& device : training_devices()) {
    const Compute compute(device);
    const std::vector clips{wave_clip(compute, {64, 48}, 5)};
    std::vector<double> costs;
    for (const bool eager : {true, false}) {
      const Parameters parameters(compute, tiny_model());
      const Validation validation(parameters, clips, false);
      Trainer trainer(parameters, clips, {.pictures = 4, .side = 32, .seed = 1, .eager = eager});
      while (trainer.steps() < 80) trainer.step(2e-3);
      costs.push_back(validation.run(Parameters(compute, parameters.to_model())).cost);
      EXPECT_LT(costs.back(), 0.9 * validation.first_score().cost) << device->name();
    }
    EXPECT_DOUBLE_EQ(costs[0], costs[1]) << device->name();
  }
}

// Every option of DepthConv and SubpelConv2x, on a model that is then run by the codec itself.
TEST(Training, CompoundOperationsLearnAndPredictTheRealCodec) {
  Architecture architecture = architecture_named("tiny");
  architecture.graphs[0].depth_conv = true;
  architecture.graphs[0].subpel_kernel = 3;
  Model start = new_model(architecture, 1);
  const auto last =
      std::find_if(start.graphs[0].nodes.rbegin(), start.graphs[0].nodes.rend(),
                   [](const Node& node) { return std::holds_alternative<DepthConvOp>(node.op); });
  auto& op = std::get<DepthConvOp>(last->op);
  op.force_adaptor = op.shortcut = op.stepped = true;
  for (const char* part : {".weights", ".scales", ".bias"})
    start.arrays[std::string("dec8.0.adaptor") + part] =
        start.arrays.at(std::string("dec8.0.expand0") + part);
  std::get<std::vector<std::int8_t>>(start.arrays["dec8.0.adaptor.weights"]).resize(1024);
  for (const char* name : {"dec8.0.adaptor.scales", "dec8.0.adaptor.bias"})
    std::get<std::vector<float>>(start.arrays[name]).resize(32);
  start.arrays["dec8.0.steps"] = std::vector<float>(32, 3);

  const test::ScratchFolder folder;
  folder.write("in.y4m", noisy_clip({160, 96}, 5));
  for (const auto& device : training_devices()) {
    std::shared_ptr<const Model> end;
    {
      const Compute compute(device);
      const std::vector clips{wave_clip(compute, {64, 48}, 5)};
      const Parameters parameters(compute, start);
      const Validation validation(parameters, clips, false);
      Trainer trainer(parameters, clips, {.pictures = 4, .side = 32, .seed = 1});
      while (trainer.steps() < 80) trainer.step(2e-3);
      EXPECT_LT(validation.run(parameters).cost, 0.9 * validation.first_score().cost) << device->name();
      end = load_model(serialise_model(parameters.to_model()));
    }
    for (const char* name : {"dec8.0.steps", "dec8.0.adaptor.weights", "dec_subpel.0.weights"})
      EXPECT_FALSE(end->arrays.at(name) == start.arrays.at(name)) << name;
    const auto [trainer, codec] = compare_with_codec(device, end, folder.path("in.y4m"), {}, {.quality = 80});
    EXPECT_NEAR(trainer.bits / codec.bits, 1, 0.01) << device->name();
    EXPECT_NEAR(trainer.weighted_psnr(), codec.weighted_psnr(), 0.1) << device->name();
  }
}

TEST(Training, EachClassOfFramesLearnsItsOwnGraphAndPredictsTheRealCodec) {
  const Model start = new_model(tiny_classes(), 1);
  const test::ScratchFolder folder;
  folder.write("in.y4m", noisy_clip({160, 96}, 9));
  for (const auto& device : training_devices()) {
    std::shared_ptr<const Model> end;
    {
      const Compute compute(device);
      const std::vector clips{wave_clip(compute, {64, 48}, 9)};
      const Parameters parameters(compute, start);
      const Validation validation(parameters, clips, false);
      Trainer trainer(parameters, clips, {.pictures = 5, .side = 32, .seed = 1});
      while (trainer.steps() < 80) trainer.step(2e-3);
      EXPECT_LT(validation.run(parameters).cost, 0.9 * validation.first_score().cost) << device->name();
      end = load_model(serialise_model(parameters.to_model()));
    }
    for (const char* name :
         {"keyframe.enc4.0.bias", "anchor.dec4.0.bias", "middle.dec8.0.bias", "leaf.gates.bias"})
      EXPECT_FALSE(end->arrays.at(name) == start.arrays.at(name)) << name;
    const auto [trainer, codec] = compare_with_codec(device, end, folder.path("in.y4m"), {}, {.quality = 80});
    EXPECT_NEAR(trainer.bits / codec.bits, 1, 0.01) << device->name();
    EXPECT_NEAR(trainer.weighted_psnr(), codec.weighted_psnr(), 0.1) << device->name();
  }
}

TEST(Training, ACompressedModelLearnsAndStaysCompressed) {
  for (const auto& device : training_devices()) {
    const Compute compute(device);
    ops::Context context(*device, compute.queue());
    Model start = tiny_model();
    ops::halve_floats(start);
    ops::prune_matrix(start, "dec8.0.expand");
    ops::trellis_code_matrix(context, start, "dec8.0.project", 3);
    const std::vector clips{wave_clip(compute, {64, 48}, 5)};
    const Parameters parameters(compute, start);
    const Validation validation(parameters, clips, false);
    Trainer trainer(parameters, clips, {.pictures = 4, .side = 32, .seed = 1});
    while (trainer.steps() < 100) trainer.step(1e-3);

    const Model end = parse_model(serialise_model(parameters.to_model()));
    for (const auto& [name, array] : start.arrays)
      EXPECT_EQ(stored_form(end, name).bytes, stored_form(start, name).bytes) << name;
    for (const char* name : {"dec8.0.expand.weights", "dec8.0.project.scales", "dec8.0.bias"})
      EXPECT_FALSE(end.arrays.at(name) == start.arrays.at(name)) << name;
    const Parameters resumed(compute, end);
    for (const char* name : {"dec8.0.expand", "dec8.0.project"})
      EXPECT_LT(relative_error(resumed.weights(name), parameters.weights(name)), 3e-3) << name;
    EXPECT_LT(validation.run(resumed).cost, 0.95 * validation.first_score().cost) << device->name();
  }
}

TEST(Training, MendsTransformsThatDoNotUndoEachOther) {
  for (const auto& device : training_devices()) {
    const Compute compute(device);
    Architecture architecture = architecture_named("tiny");
    architecture.graphs[0].bands = {{384}};
    const Parameters parameters(compute, grow_model(tiny_model(), architecture, 2));
    parameters.weights("synthesis.weights").detach().mul_(1.05);
    const std::vector clips{wave_clip(compute, {64, 48}, 5)};
    Trainer trainer(parameters, clips, {.pictures = 1, .side = 32, .seed = 1});
    while (trainer.steps() < 50) trainer.step(1e-3 * static_cast<double>(50 - trainer.steps()) / 50);
    const Tensor round_trip =
        at::mm(parameters.weights("synthesis.weights"), parameters.weights("analysis.weights"));
    EXPECT_LT(relative_error(round_trip.cpu(), at::eye(384)), 0.025) << device->name();
  }
}

TEST(Models, AModelFileSurvivesTheWayThroughFloats) {
  const Compute compute(training_devices().back());
  const auto original = default_model();
  const Model returned = Parameters(compute, *original).to_model();
  const WeightLayout layout(returned);
  EXPECT_LT(relative_error(at::tensor(layout.read(returned)), at::tensor(layout.read(*original))), 1e-6);
  EXPECT_EQ(returned.arrays.size(), original->arrays.size());
}

TEST(Models, TheDefaultConfigIsTheDefaultModels) {
  const auto original = default_model();
  const Model grown = grow_model(*original, architecture_named("default"), 1);
  const auto weights = [](const Model& model) { return at::tensor(WeightLayout(model).read(model)); };
  // They are rounded to int8 again.
  EXPECT_LT(relative_error(weights(grown), weights(*original)), 0.01);
  for (const char* name : {"entropy.firsts", "entropy.skip_below", "steps"})
    EXPECT_EQ(grown.arrays.at(name), original->arrays.at(name)) << name;
}

TEST(Models, TheClassesFitTheDecodersBudgetAndCanGrow) {
  const std::vector<Graph> graphs = build_graphs(architecture_named("default"));
  // Of 257 frames.
  const std::map<std::string, double> frames = {
      {"keyframe", 1}, {"anchor", 16}, {"middle", 48}, {"leaf", 192}};
  double mean = 0;
  for (const Graph& graph : graphs)
    mean += frames.at(graph.name) / 257 * graph.multiply_adds(Direction::kDecode, 1920, 1088) / (1920 * 1088);
  EXPECT_LE(mean, 20000);

  const Compute compute(training_devices().front());
  Architecture architecture = tiny_classes();
  const Parameters old(compute, new_model(architecture, 1));
  for (GraphSizes& sizes : architecture.graphs) ++sizes.blocks["prior"];
  const Validation validation(old, {wave_clip(compute, {64, 48}, 9)}, false);
  EXPECT_NEAR(validation.run(Parameters(compute, grow_model(old.start(), architecture, 2))).rate_change, 0,
              1e-3);
}

TEST(Models, AGrownModelStartsWhereTheOldOneStandsAndItsLatentIsComplete) {
  const Compute compute(training_devices().front());
  const std::vector clips{wave_clip(compute, {64, 48}, 3)};
  const Parameters old(compute, tiny_model());
  Architecture architecture = architecture_named("tiny");
  ++architecture.graphs[0].blocks["dec8"];
  ++architecture.graphs[0].blocks["refine"];
  const Validation validation(old, clips, false);
  EXPECT_NEAR(validation.run(Parameters(compute, grow_model(old.start(), architecture, 2))).rate_change, 0,
              1e-3);

  architecture.graphs[0].bands = {{384}};
  const Parameters grown(compute, grow_model(old.start(), architecture, 2));
  const Tensor round_trip = at::mm(grown.weights("synthesis.weights"), grown.weights("analysis.weights"));
  EXPECT_LT(relative_error(round_trip, at::eye(384)), 1e-4);
  // The new channels are all zero here, so they cost bits but change no picture.
  EXPECT_NEAR(simulate_encodes(grown, {{clips[0], 40}}, false)[0].weighted_psnr(),
              simulate_encodes(old, {{clips[0], 40}}, false)[0].weighted_psnr(), 0.01);

  architecture.graphs[0].fine = 64;
  EXPECT_TRUE(test::fails_with(ErrorKind::kFailed, "can only add blocks",
                               [&] { static_cast<void>(grow_model(old.start(), architecture, 2)); }));
}

}  // namespace
}  // namespace nvc::train
