#include "tests/golden/generator/tiny_model.h"

#include "entropy/tables.h"
#include "nn/compound_ops.h"
#include "nn/conditions.h"
#include "nn/frame_ports.h"
#include "tests/support/first_model.h"
#include "tests/support/random.h"

namespace nvc::test {
namespace {

constexpr int kWidth = 32;

Graph make_graph(bool depth_conv) {
  Graph graph = all_ports();
  const auto tensor = [&](const char* name, int level, int channels = kWidth,
                          Element element = Element::kBf16) {
    graph.tensors.push_back({name, level, channels, element});
    return static_cast<TensorId>(graph.tensors.size()) - 1;
  };
  const auto floats = [&](const char* name, int channels) {
    return tensor(name, 4, channels, Element::kFloat);
  };
  const auto add = [&](TensorId output, auto op) {
    graph.nodes.push_back({output, std::move(op)});
    return output;
  };
  const TensorId input =
      add(tensor("input", 3),
          LinearOp{.inputs = {{kDetailPort}, {kDifferencePort, Sampling::kSame, true}, {kSidePort}},
                   .condition = 0});
  const TensorId context = add(tensor("context", 3), BlockOp{input, 1, depth_conv});
  const TensorId coarse = add(tensor("coarse", 4), PoolOp{context});
  const TensorId analysis = add(tensor("analysis", 3), LinearOp{{{kSourceResidualPort}, {kFitPort}}});
  const TensorId latent = add(floats("latent", 2 * kWidth),
                              LinearOp{{{analysis, Sampling::kChild0}, {analysis, Sampling::kChild3}}});
  const TensorId prior = add(floats("prior", 2 * kWidth), LinearOp{{{coarse}}});
  const TensorId magnitudes = tensor("magnitudes", 4);
  const TensorId first = add(floats("first", kWidth), LatentOp{latent, prior, {{0, 1, 1, 0}}, magnitudes});
  const TensorId refined =
      add(floats("refined", 2 * kWidth), LinearOp{.inputs = {{magnitudes}}, .addend = prior});
  const TensorId unused = tensor("unused", 4);
  const TensorId second = add(floats("second", kWidth), LatentOp{latent, refined, {{1, 0, 0, 1}}, unused});
  const TensorId merged = add(floats("merged", 2 * kWidth), MergeOp{{first, second}});
  const TensorId mixed = add(tensor("mixed", 4), DepthConvOp{merged});
  const TensorId fine = add(tensor("fine", 3, kWidth, Element::kFloat), SubpelConvOp{mixed});
  add(kResidualPort, LinearOp{.inputs = {{fine}}, .float_weights = true});
  LinearOp gates{.inputs = {{context}, {mixed, Sampling::kParent}}};
  if (depth_conv) {
    const TensorId finest =
        add(tensor("finest", 2), BlockOp{add(tensor("doubled", 2), SubpelConvOp{fine}), 1, true});
    gates.inputs.push_back({finest, Sampling::kChild2});
  }
  add(kGatesPort, gates);
  return graph;
}

class WeightMaker {
 public:
  explicit WeightMaker(Model& model) : model_(model) {}

  void vector(const std::string& name, int size) { model_.arrays[name] = random_.reals(size, -0.2F, 0.2F); }

  void fill(const Node& node) {
    const Graph& graph = model_.graphs[0];
    const auto name = [&](const std::string& part) { return array_name(graph, node, part); };
    const int rows = graph.tensors[node.output].channels;
    for (const CompoundPart& part : compound_parts(graph, node))
      part.depth > 0 ? matrix(name(part.name), part.rows, part.depth) : vector(name(part.name), part.rows);
    if (const auto* block = std::get_if<BlockOp>(&node.op)) {
      vector(name("depthwise"), 9 * rows);
      vector(name("bias"), block->expand_squares() * rows);
      matrix(name("expand"), block->expand_squares() * rows, rows);
      matrix(name("project"), rows, rows);
    } else if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
      vector(name("bias"), rows);
      for (std::size_t i = 0; i < linear->inputs.size(); ++i) {
        const int depth = graph.tensors[linear->inputs[i].tensor].channels;
        const std::string part = name(std::to_string(i));
        linear->float_weights ? vector(part + ".weights", rows * depth) : matrix(part, rows, depth);
      }
    }
  }

 private:
  // Weights this small are stored in two bits.
  void matrix(const std::string& name, int rows, int depth) {
    model_.arrays[name + ".weights"] = random_.integers<std::int8_t>(row_offset(rows, depth), -1, 1);
    model_.arrays[name + ".scales"] = random_.reals(rows, 0.05F, 0.2F);
  }

  Model& model_;
  Random random_{1};
};

}  // namespace

Model make_tiny_model(bool depth_conv) {
  Model model{{make_graph(depth_conv)}};
  WeightMaker weights(model);
  for (const Node& node : model.graphs[0].nodes) weights.fill(node);
  constexpr int kHidden = 4;
  weights.vector("condition.hidden.weights", kConditionInputs * kHidden);
  weights.vector("condition.hidden.bias", kHidden);
  weights.vector("condition.output.weights", kHidden * kWidth);
  weights.vector("condition.output.bias", kWidth);
  for (const char* name : {"steps", "condition.limits", "condition.silu"})
    model.arrays[name] = first_model()->arrays.at(name);

  // Three levels, of which the first is skipped. They are short, so that escapes are common.
  model.arrays["entropy.bounds"] = std::vector<std::uint32_t>{
      0, 65000, 65536, 0, 40000, 50000, 60000, 65536, 0, 16000, 26000, 36000, 43000, 50000, 65536};
  model.arrays["entropy.firsts"] = std::vector<std::uint32_t>{0, 3, 8, 15};
  model.arrays["entropy.skip_below"] = std::vector<std::uint8_t>{1};
  std::vector<std::uint8_t> levels(kScaleTableSize);
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = std::min<std::size_t>(i / 300, 2);
  model.arrays["entropy.levels"] = levels;
  return model;
}

}  // namespace nvc::test
