#include "apps/train/model/grow_model.h"

#include "apps/train/model/weights.h"
#include "apps/train/runtime/torch.h"

namespace nvc::train {
namespace {

// A model's weights as matrices that share one array.
class Matrices {
 public:
  explicit Matrices(const Model& model) : layout_(model), values_(layout_.read(model)) {}

  [[nodiscard]] const WeightLayout& layout() const { return layout_; }
  [[nodiscard]] bool has(const std::string& name) const { return layout_.parameters().contains(name); }
  [[nodiscard]] Tensor operator[](const std::string& name) {
    const Parameter& parameter = layout_.at(name);
    return at::from_blob(values_.data() + parameter.offset, {parameter.rows, parameter.columns});
  }
  void write(Model& model) const { layout_.write(values_, model); }

 private:
  WeightLayout layout_;
  std::vector<float> values_;
};

void require(bool holds, const std::string& name) {
  if (holds) return;
  throw Error(ErrorKind::kFailed, "a config can only add blocks and latent channels to a model, but '" +
                                      name + "' differs in another way");
}

// A tensor that holds latent channels has them in groups, each of which grows at its end. 0 for the others.
int latent_groups(const std::string& tensor) {
  if (tensor == "analysis" || tensor == "y" || tensor == "y_hat") return Band().passes;
  if (tensor.starts_with("heads.")) return 2;
  return tensor.starts_with("pass") ? 1 : 0;
}

// Where the old tensor's channels lie in the new one.
Tensor channel_places(const TensorSpec& old, const TensorSpec& grown) {
  const int groups = latent_groups(old.name);
  require(old.channels == grown.channels ||
              (groups > 0 && old.name == grown.name && old.channels < grown.channels),
          old.name);
  const int count = std::max(groups, 1);
  return at::arange(grown.channels).view({count, -1}).narrow(1, 0, old.channels / count).flatten();
}

Layer layer_named(const Model& model, const std::string& name) {
  const std::vector<Layer> layers = model.layers();
  const auto found = std::ranges::find(layers, name, &Layer::name);
  require(found != layers.end(), name);
  return *found;
}

class Grower {
 public:
  Grower(const Model& old, const Model& grown) : old_model_(old), model_(grown), old_(old), new_(grown) {}

  void grow(Model& grown) {
    // Only a model of one graph and one band can get more latent channels.
    const Tensor waves = new_.has("synthesis.weights") ? new_["synthesis.weights"].to(at::kDouble) : Tensor();
    for (const auto& [name, parameter] : new_.layout().parameters()) {
      // A new block starts by adding nothing.
      if (!old_.has(name) && (name.ends_with(".project") || name.ends_with(".mix_out"))) new_[name].zero_();
    }
    std::set<std::string> linear_layers;
    for (const Layer& layer : old_model_.layers()) {
      if (!std::holds_alternative<LinearOp>(layer.node->op)) continue;
      copy_linear(layer, layer_named(model_, layer.name()));
      linear_layers.insert(layer.name());
    }
    for (const auto& [name, parameter] : old_.layout().parameters()) {
      require(new_.has(name), name);
      if (linear_layers.contains(name.substr(0, name.rfind('.')))) continue;
      require(old_[name].sizes() == new_[name].sizes(), name);
      new_[name].copy_(old_[name]);
    }
    if (waves.defined() && old_["analysis.weights"].size(0) < waves.size(1)) complete_transforms(waves);
    new_.write(grown);
  }

 private:
  void copy_linear(const Layer& old, const Layer& grown) {
    const std::string& name = old.name();
    const Node& old_node = *old.node;
    const Node& node = *grown.node;
    const auto& old_op = std::get<LinearOp>(old_node.op);
    require(std::holds_alternative<LinearOp>(node.op), name);
    const auto& op = std::get<LinearOp>(node.op);
    require(old_op.inputs.size() == op.inputs.size() && old_op.phases == op.phases, name);
    std::vector<Tensor> columns;
    int first = 0;
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      const TensorSpec& input = grown.graph->tensors[op.inputs[i].tensor];
      columns.push_back(first + channel_places(old.graph->tensors[old_op.inputs[i].tensor], input));
      first += input.channels;
    }
    const TensorSpec& old_output = old.graph->tensors[old_node.output];
    const TensorSpec& output = grown.graph->tensors[node.output];
    const Tensor rows =
        (at::arange(op.phases).unsqueeze(1) * output.channels + channel_places(old_output, output)).flatten();
    const Tensor weights = new_[name + ".weights"].zero_();
    const Tensor bias = new_[name + ".bias"].zero_().view({-1, 1});
    weights.index_put_({rows.unsqueeze(1), at::cat(columns)}, old_[name + ".weights"]);
    bias.index_copy_(0, rows, old_[name + ".bias"].view({-1, 1}));
    if (!name.starts_with("heads.")) return;
    // The new channels get the scale of the highest frequency so far, which is tiny nearly everywhere.
    const int kept = old_output.channels / 2;
    for (const Tensor& matrix : {weights, bias}) {
      const Tensor scales = matrix.unflatten(0, {op.phases, 2, -1}).select(1, 1);
      scales.slice(1, kept).copy_(scales.narrow(1, kept - 1, 1).clone());
    }
  }

  // The new channels span what the old analysis could not see, and stay as near their DCT waves as that
  // allows.
  void complete_transforms(const Tensor& waves) {
    const auto latent = [](const Model& model) {
      const auto [graph, node] = layer_named(model, "y");
      return graph->tensors[node->output];
    };
    const Tensor is_new = at::ones({waves.size(1)}, at::kBool)
                              .index_fill_(0, channel_places(latent(old_model_), latent(model_)), false);
    const Tensor added = is_new.nonzero().flatten();
    const Tensor seen = old_["analysis.weights"].to(at::kDouble);
    Tensor unseen = waves.index_select(1, added);
    unseen -= at::mm(at::linalg_pinv(seen), at::mm(seen, unseen));
    const auto [left, sizes, right] = at::linalg_svd(unseen, false);
    const Tensor synthesis = new_["synthesis.weights"];
    synthesis.index_copy_(1, added, at::mm(left, right).to(at::kFloat));
    const Tensor inverse = at::linalg_pinv(synthesis.to(at::kDouble)).to(at::kFloat);
    new_["analysis.weights"].index_copy_(0, added, inverse.index_select(0, added));
  }

  const Model& old_model_;
  const Model& model_;
  Matrices old_;
  Matrices new_;
};

}  // namespace

Model grow_model(const Model& old, const Architecture& architecture, std::uint32_t seed) {
  Model grown = new_model(architecture, seed);
  Grower(old, grown).grow(grown);
  check_model(grown);
  return grown;
}

}  // namespace nvc::train
