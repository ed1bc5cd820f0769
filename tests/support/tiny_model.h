// A small model with random weights, and the first model's tables.
#pragma once

#include "nn/conditions.h"
#include "nn/frame_ports.h"
#include "nn/model_file.h"
#include "tests/support/first_model.h"
#include "tests/support/random.h"

namespace nvc::test {

class TinyModelBuilder {
 public:
  explicit TinyModelBuilder(bool depth_conv) : depth_conv_(depth_conv) {}

  Model build() && {
    for (const auto& [name, array] : first_model()->arrays) {
      if (name == "steps" || name.starts_with("entropy.") || name.starts_with("condition."))
        model_.arrays[name] = array;
    }
    floats("condition.hidden.weights", kConditionInputs);
    for (const char* part : {"hidden.bias", "output.weights", "output.bias"})
      floats(std::string("condition.") + part, 1);

    const TensorId context = block("early", linear(declare({"context", 3, 32}), {{{kDetailPort}}}));
    const TensorId latent =
        linear(declare({"y", 4, 32, Element::kFloat}), {{{kSourceResidualPort, Sampling::kChild0}}});
    const TensorId prior =
        linear(declare({"prior", 4, 64, Element::kFloat}), {{{context, Sampling::kChild3}}});
    const TensorId magnitudes = declare({"pass.size", 4, 32});
    const TensorId restored = declare({"pass", 4, 32, Element::kFloat});
    model_.graphs[0].nodes.push_back({restored, LatentOp{latent, prior, {}, magnitudes}});
    const TensorId hidden = block(
        "late",
        linear(declare({"up", 3, 32}), {.inputs = {{restored, Sampling::kParent}, {context}}, .phases = 4}));
    linear(kResidualPort, {{{hidden}}});
    linear(kGatesPort, {{{hidden}}});
    check_model(model_);
    return std::move(model_);
  }

 private:
  TensorId declare(const TensorSpec& tensor) {
    model_.graphs[0].tensors.push_back(tensor);
    return static_cast<TensorId>(model_.graphs[0].tensors.size()) - 1;
  }

  void floats(const std::string& name, int count) { model_.arrays[name] = random_.reals(count, -0.3F, 0.3F); }

  void matrix(const std::string& name, int rows, int depth) {
    model_.arrays[name + ".weights"] = random_.integers<std::int8_t>(row_offset(rows, depth), -127, 127);
    model_.arrays[name + ".scales"] = random_.reals(rows, 0.001F, 0.002F);
  }

  TensorId linear(TensorId output, const LinearOp& op) {
    const TensorSpec& tensor = model_.graphs[0].tensors[output];
    floats(tensor.name + ".bias", op.phases * tensor.channels);
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      matrix(tensor.name + "." + std::to_string(i), op.phases * tensor.channels,
             model_.graphs[0].tensors[op.inputs[i].tensor].channels);
    }
    return model_.graphs[0].nodes.emplace_back(Node{output, op}).output;
  }

  TensorId block(const std::string& name, TensorId input) {
    floats(name + ".depthwise", 9 * 32);
    const BlockOp op{input, 2, depth_conv_};
    floats(name + ".bias", 32 * op.expand_squares());
    matrix(name + ".expand", 32 * op.expand_squares(), 32);
    matrix(name + ".project", 64, 32);
    if (depth_conv_) {
      floats(name + ".mix_in.bias", 32);
      for (const char* part : {".mix_in", ".mix_out"}) matrix(name + part, 32, 32);
    }
    return model_.graphs[0].nodes.emplace_back(Node{declare({name, 3, 32}), op}).output;
  }

  bool depth_conv_;
  Model model_{.graphs = {all_ports()}};
  Random random_{1};
};

inline Model random_tiny_model(bool depth_conv = false) { return TinyModelBuilder(depth_conv).build(); }

// The second graph shares all its layers with the first, but has no gates, and only the inputs that it reads.
inline std::shared_ptr<const Model> with_second_graph(const std::string& name) {
  Model model = random_tiny_model();
  Graph second = model.graphs[0];
  second.name = name;
  second.nodes.pop_back();
  second.outputs.erase("gates");
  second.inputs = {{"detail", kDetailPort}};
  second.encoder_inputs.erase("fit");
  model.graphs.push_back(second);
  return load_model(serialise_model(model));
}

}  // namespace nvc::test
