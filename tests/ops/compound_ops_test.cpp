// DepthConv and SubpelConv2x as operations of a model's graph.
#include "nn/compound_ops.h"

#include "nn/executor.h"
#include "nn/frame_ports.h"
#include "nn/model_file.h"
#include "tests/ops/plain_image.h"
#include "tests/support/coding.h"
#include "tests/support/first_model.h"

namespace nvc::test {
namespace {

TensorId add_tensor(Model& model, int level, int channels, Element element = Element::kFloat) {
  std::vector<TensorSpec>& tensors = model.graphs[0].tensors;
  tensors.push_back({"added" + std::to_string(tensors.size()), level, channels, element});
  return static_cast<TensorId>(tensors.size()) - 1;
}

void add_weights(Model& model, const Node& node, Random& random) {
  for (const CompoundPart& part : compound_parts(model.graphs[0], node)) {
    const std::string name = array_name(model.graphs[0], node, part.name);
    if (part.depth == 0) {
      model.arrays[name] = random.reals(part.rows, -0.5F, 0.5F);
    } else {
      model.arrays[name + ".weights"] =
          random.integers<std::int8_t>(row_offset(part.rows, part.depth), -127, 127);
      model.arrays[name + ".scales"] = random.reals(part.rows, 0, 0.001F);
    }
  }
}

// A graph that pools the float port down to make an input for one compound node.
class OneNode {
 public:
  explicit OneNode(Case& t) : t_(t) {}

  TensorId pooled(int level) {
    model.graphs[0].nodes.push_back(
        {add_tensor(model, level, model.graphs[0].tensors[kSourceResidualPort].channels),
         PoolOp{kSourceResidualPort}});
    return model.graphs[0].nodes.back().output;
  }

  // Returns every node's output, and the port's.
  std::map<TensorId, PlainImage> run(const Node& node) {
    model.graphs[0].nodes.push_back(node);
    add_weights(model, node, t_.random);
    const DeviceModel weights(t_.context.device(), model);
    const Executor executor(weights, model.graphs[0], Direction::kEncode, 80, 48);
    std::map<TensorId, PlainImage> images;
    const auto view = [&](TensorId id) {
      const TensorView& tensor = executor.tensor(id);
      return Tensor::over(tensor.data, tensor.element == Element::kFloat ? kF32 : kBf16,
                          {1, tensor.height, tensor.width, tensor.channels})
          .permuted({0, 3, 1, 2});
    };
    const auto keep = [&](TensorId id) { images[id] = {view(id).shape, t_.read(view(id))}; };
    copy(t_.context, t_.uniform(kF32, view(kSourceResidualPort).shape, -2, 2), view(kSourceResidualPort));
    keep(kSourceResidualPort);
    StageClock clock(t_.context.queue(), nullptr);
    executor.run(t_.context.queue(), nullptr, {}, clock, [&](const Node& done) { keep(done.output); });
    t_.compare(view(node.output));
    return images;
  }

  [[nodiscard]] const Values& floats(const std::string& part) const { return model.array<float>(name(part)); }

  [[nodiscard]] PlainImage matrix(const std::string& part) const {
    const auto& weights = model.array<std::int8_t>(name(part + ".weights"));
    const Values& scales = floats(part + ".scales");
    const std::ptrdiff_t depth = std::ssize(weights) / std::ssize(scales);
    return PlainImage::of({std::ssize(scales), depth, 1, 1}, [&](int row, int column, int, int) {
      return scales[row] * weights[row * depth + column];
    });
  }
  [[nodiscard]] PlainConvolution layer(const std::string& part) const {
    return {matrix(part), floats(part + ".bias")};
  }
  // A DepthConv's two halves as one.
  [[nodiscard]] PlainConvolution expanding_layer() const {
    PlainConvolution whole = layer("expand0");
    const PlainConvolution second = layer("expand1");
    whole.weights.shape[0] *= 2;
    whole.weights.values.insert(whole.weights.values.end(), second.weights.values.begin(),
                                second.weights.values.end());
    whole.bias.insert(whole.bias.end(), second.bias.begin(), second.bias.end());
    return whole;
  }

  Model model{.graphs = {all_ports()}};

 private:
  [[nodiscard]] std::string name(const std::string& part) const {
    return array_name(model.graphs[0], model.graphs[0].nodes.back(), part);
  }

  Case& t_;
};

// What quantising the activations to int8 costs.
constexpr float kTolerance = 0.04F;

TEST(CompoundOps, DepthConvFollowsItsDefinition) {
  on_every_backend([](Case& t) {
    for (const int options : {0b00000, 0b00011, 0b01110, 0b11111, 0b10100}) {
      SCOPED_TRACE(options);
      const auto has = [&](int bit) { return (options >> bit) % 2 == 1; };
      OneNode graph(t);
      const int inputs = graph.model.graphs[0].tensors[kSourceResidualPort].channels;
      const int channels = has(4) ? 32 : inputs;
      const DepthConvOp op{kSourceResidualPort, has(0), has(1), has(2),
                           has(3) ? Concatenation{kSourceResidualPort, has(0)} : Concatenation{}};
      const TensorId output = add_tensor(graph.model, 3, channels + inputs * static_cast<int>(has(3)),
                                         has(1) ? Element::kBf16 : Element::kFloat);
      auto images = graph.run({output, op});
      if (!t.is_reference()) continue;

      const PlainImage taps = PlainImage::of({channels, 1, 3, 3}, [&](int c, int, int y, int x) {
        return graph.floats("depthwise.weights")[(3 * y + x) * channels + c];
      });
      PlainImage expected =
          plain_depth_conv(images[op.input],
                           {op.adapts(inputs, channels) ? graph.layer("adaptor") : PlainConvolution{},
                            graph.layer("mix_in"),
                            {taps, graph.floats("depthwise.bias")},
                            graph.layer("mix_out"),
                            graph.expanding_layer(),
                            graph.layer("project")},
                           op.shortcut, op.stepped ? graph.floats("steps") : Values(channels, 1));
      if (has(3)) expected = joined(expected, images[op.input], op.extra.in_front);
      EXPECT_TRUE(are_close(images[output].values, expected.values, kTolerance));
    }
  });
}

TEST(CompoundOps, SubpelConvFollowsItsDefinition) {
  on_every_backend([](Case& t) {
    for (const int kernel : {1, 3, 5}) {
      OneNode graph(t);
      const SubpelConvOp op{graph.pooled(4), kernel,
                            kernel == 5 ? Concatenation{} : Concatenation{kSourceResidualPort, kernel == 1}};
      const int inputs = graph.model.graphs[0].tensors[op.input].channels;
      const TensorId output = add_tensor(graph.model, 3, 32 + (op.extra.tensor ? inputs : 0));
      auto images = graph.run({output, op});
      if (!t.is_reference()) continue;

      // The graph keeps each phase's rows together.
      const auto row_of = [](int channel) { return channel % 4 * 32 + channel / 4; };
      std::vector<PlainImage> taps(row_offset(kernel, kernel));
      for (std::size_t tap = 0; tap < taps.size(); ++tap) taps[tap] = graph.matrix(std::to_string(tap));
      const PlainConvolution convolution{PlainImage::of({128, inputs, kernel, kernel},
                                                        [&](int c, int input, int y, int x) {
                                                          return taps[y * kernel + x].at(row_of(c), input, 0,
                                                                                         0);
                                                        }),
                                         PlainImage::of({128, 1, 1, 1}, [&](int c, int, int, int) {
                                           return graph.floats("bias")[row_of(c)];
                                         }).values};
      PlainImage expected = plain_subpel_conv(images[op.input], convolution, kernel / 2);
      if (op.extra.tensor) expected = joined(expected, images[kSourceResidualPort], op.extra.in_front);
      EXPECT_TRUE(are_close(images[output].values, expected.values, kTolerance)) << kernel;
    }
  });
}

// The first model, with its gates made through both operations instead.
Model model_with_compound_ops() {
  Model model = *first_model();
  Random random(1);
  const TensorId coarse = add_tensor(model, 4, model.graphs[0].tensors[kSidePort].channels);
  const TensorId mixed = add_tensor(model, 4, 64 + model.graphs[0].tensors[coarse].channels, Element::kBf16);
  std::erase_if(model.graphs[0].nodes, [](const Node& node) { return node.output == kGatesPort; });
  for (const Node& node : {Node{coarse, PoolOp{kSidePort}},
                           {mixed, DepthConvOp{coarse, false, true, true, {coarse, false}}},
                           {kGatesPort, SubpelConvOp{mixed, 3}}}) {
    model.graphs[0].nodes.push_back(node);
    add_weights(model, node, random);
  }
  return model;
}

TEST(CompoundOps, AModelThatUsesThemCodesTheSameBytesEverywhere) {
  const Model model = model_with_compound_ops();
  Random random(2);
  const Clip clip = make_clip(random, {40, 24}, 2, 12);
  const std::vector<Engine> engines =
      make_engines(std::make_shared<Model>(parse_model(serialise_model(model))));
  const Encoding expected = encode(Engine(all_devices().back(), std::make_shared<Model>(model)), clip);
  EXPECT_NE(expected.stream(), encode(Engine(all_devices().back(), first_model()), clip).stream());
  for (const Engine& engine : engines) {
    EXPECT_EQ(encode(engine, clip).stream(), expected.stream()) << engine.device().name();
    EXPECT_TRUE(decode(engine, clip.format, expected.packets) == expected.pictures) << engine.device().name();
  }
}

TEST(CompoundOps, UnsoundOnesAreRefused) {
  const auto refuses = [](const char* words, const std::function<void(Model&, SubpelConvOp&)>& edit) {
    Model model = model_with_compound_ops();
    edit(model, std::get<SubpelConvOp>(model.graphs[0].nodes.back().op));
    return fails_with(ErrorKind::kFailed, words, [&] { check_model(model); });
  };
  EXPECT_TRUE(refuses("a kernel of 1, 3 or 5", [](Model&, SubpelConvOp& op) { op.kernel = 2; }));
  EXPECT_TRUE(refuses("one level coarser", [](Model&, SubpelConvOp& op) { op.input = kSidePort; }));
  EXPECT_TRUE(refuses("too many channels", [](Model&, SubpelConvOp& op) { op.extra.tensor = kDetailPort; }));
  EXPECT_TRUE(refuses("gates.8.weights' is missing",
                      [](Model& model, SubpelConvOp&) { model.arrays.erase("gates.8.weights"); }));
  EXPECT_TRUE(refuses("more than 256", [](Model& model, SubpelConvOp& op) {
    model.graphs[0].tensors[op.input].channels = 512;
  }));
}

}  // namespace
}  // namespace nvc::test
