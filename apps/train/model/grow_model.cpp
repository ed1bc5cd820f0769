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
  if (tensor == "analysis" || tensor == "y" || tensor == "y_hat") return kPasses;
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

const Node& node_named(const Graph& graph, const std::string& name) {
  const auto found = std::find_if(graph.nodes.begin(), graph.nodes.end(),
                                  [&](const Node& node) { return graph.tensors[node.output].name == name; });
  require(found != graph.nodes.end(), name);
  return *found;
}

bool is_linear(const Graph& graph, const std::string& name) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    return graph.tensors[node.output].name == name && std::holds_alternative<LinearOp>(node.op);
  });
}

class Grower {
 public:
  Grower(const Model& old, const Model& grown)
      : old_graph_(trained_graph(old)), graph_(trained_graph(grown)), old_(old), new_(grown) {}

  void grow(Model& grown) {
    const Tensor waves = new_["synthesis.weights"].to(at::kDouble);
    for (const auto& [name, parameter] : new_.layout().parameters()) {
      // A new block starts by adding nothing.
      if (!old_.has(name) && (name.ends_with(".project") || name.ends_with(".mix_out"))) new_[name].zero_();
    }
    for (const auto& [name, parameter] : old_.layout().parameters()) {
      require(new_.has(name), name);
      const std::string node = name.substr(0, name.rfind('.'));
      if (!is_linear(old_graph_, node)) {
        require(old_[name].sizes() == new_[name].sizes(), name);
        new_[name].copy_(old_[name]);
      } else if (name.ends_with(".weights")) {
        copy_linear(node);
      }
    }
    if (old_["analysis.weights"].size(0) < waves.size(1)) complete_transforms(waves);
    new_.write(grown);
  }

 private:
  void copy_linear(const std::string& name) {
    const Node& old_node = node_named(old_graph_, name);
    const Node& node = node_named(graph_, name);
    const auto& old_op = std::get<LinearOp>(old_node.op);
    require(std::holds_alternative<LinearOp>(node.op), name);
    const auto& op = std::get<LinearOp>(node.op);
    require(old_op.inputs.size() == op.inputs.size() && old_op.phases == op.phases, name);
    std::vector<Tensor> columns;
    int first = 0;
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      const TensorSpec& input = graph_.tensors[op.inputs[i].tensor];
      columns.push_back(first + channel_places(old_graph_.tensors[old_op.inputs[i].tensor], input));
      first += input.channels;
    }
    const TensorSpec& old_output = old_graph_.tensors[old_node.output];
    const TensorSpec& output = graph_.tensors[node.output];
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
    const auto latent = [](const Graph& graph) { return graph.tensors[node_named(graph, "y").output]; };
    const Tensor is_new = at::ones({waves.size(1)}, at::kBool)
                              .index_fill_(0, channel_places(latent(old_graph_), latent(graph_)), false);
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

  const Graph& old_graph_;
  const Graph& graph_;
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
