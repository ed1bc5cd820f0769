#include "apps/train/model/graph_builder.h"

#include "nn/frame_ports.h"
#include "nn/graph_check.h"

namespace nvc::train {
namespace {

using Inputs = std::vector<LinearOp::Input>;

// The four finer positions under each output, and more inputs after them.
Inputs children(TensorId tensor, const Inputs& more = {}) {
  Inputs inputs;
  for (int child = 0; child < 4; ++child) inputs.push_back({tensor, static_cast<Sampling>(child)});
  inputs.insert(inputs.end(), more.begin(), more.end());
  return inputs;
}

// Makes the next finer level from these.
LinearOp doubling(Inputs inputs) {
  for (LinearOp::Input& input : inputs) input.sampling = Sampling::kParent;
  return {.inputs = std::move(inputs), .phases = 4};
}

// The positions of a 2x2 block, numbered clockwise, take the groups in different orders.
PassMask mask_of(int pass, int passes) {
  const auto group = [&](int position) { return static_cast<std::uint8_t>((pass ^ position) % passes); };
  return {{group(0), group(1), group(3), group(2)}};
}

class GraphBuilder {
 public:
  GraphBuilder(const GraphSizes& sizes, int first_condition)
      : sizes_(sizes),
        own_(sizes.name.empty() ? "" : sizes.name + "."),
        trunk_(sizes.trunk_prefix()),
        predicts_(sizes.name != "keyframe") {
    // Their order is that of the released model, which a config can grow.
    for (const auto& [layer, channels] : std::initializer_list<std::pair<const char*, int>>{
             {"context_in", sizes.fine},
             {"enc_in", sizes.fine},
             {"prior_up", sizes.coarse},
             {"dec_in", sizes.coarse},
             {"hyper_prior", 2 * sizes.hyper_latent},
             {"dec4_in", sizes.finest},
             {"dec_up", sizes.hard_depth_conv ? sizes.fine : 0},
             {"enc_down", sizes.hard_depth_conv ? sizes.coarse : 0},
             {"known", sizes.hard_depth_conv ? sizes.coarse : 0}}) {
      if (channels > 0) conditions_[layer] = first_condition;
      first_condition += channels;
    }
  }

  Graph build() && {
    if (!sizes_.name.empty()) graph_.name = sizes_.name;
    add_context();
    const std::vector<TensorId> latents = add_analysis();
    prior_ = add_hyperprior(latents);
    Inputs restored;
    for (std::size_t band = 0; band < latents.size(); ++band)
      restored.push_back({add_passes(latents[band], band)});
    add_synthesis(restored);
    return std::move(graph_);
  }

 private:
  TensorId declare(const TensorSpec& tensor) {
    graph_.tensors.push_back(tensor);
    return static_cast<TensorId>(graph_.tensors.size()) - 1;
  }

  template <class Op>
  TensorId add(const std::string& prefix, TensorSpec output, const Op& op) {
    output.name = prefix + output.name;
    return graph_.nodes.emplace_back(Node{declare(output), op}).output;
  }

  TensorId linear(const std::string& prefix, const TensorSpec& output, LinearOp op) {
    if (const auto found = conditions_.find(output.name.substr(0, output.name.find('.')));
        found != conditions_.end())
      op.condition = found->second;
    return add(prefix, output, op);
  }

  TensorId blocks(const std::string& name, int count, int groups, TensorId tensor) {
    for (int i = 0; i < count; ++i) {
      TensorSpec output = graph_.tensors[tensor];
      output.name = "." + std::to_string(i);
      tensor = sizes_.depth_conv ? add(name, output, DepthConvOp{tensor})
                                 : add(name, output, BlockOp{tensor, groups, sizes_.hard_depth_conv});
    }
    return tensor;
  }

  TensorId stage(const std::string& prefix, const std::string& name, TensorId entry) {
    const bool is_coarse = graph_.tensors[entry].level > kCellLevel;
    return blocks(prefix + name, sizes_.blocks.at(name),
                  is_coarse ? sizes_.coarse_groups : sizes_.block_groups, entry);
  }

  TensorId code(const std::string& name, TensorId latent, TensorId parameters, const PassMask& mask) {
    const TensorSpec head = graph_.tensors[parameters];
    const TensorId magnitudes = declare({trunk_ + name + ".size", head.level, head.channels / 2});
    return add(trunk_, {name, head.level, head.channels / 2, Element::kFloat},
               LatentOp{latent, parameters, mask, magnitudes});
  }

  // A keyframe's prediction is one colour, so its graph leaves out the ports that describe it.
  [[nodiscard]] Inputs with_prediction(Inputs inputs, const Inputs& ports) const {
    if (predicts_) inputs.insert(inputs.end(), ports.begin(), ports.end());
    return inputs;
  }

  void add_context() {
    Inputs inputs = with_prediction({}, {{kDetailPort}, {kDifferencePort}});
    inputs.push_back({kSidePort});
    fine_ = stage(own_, "context8", linear(own_, {"context_in", 3, sizes_.fine}, {inputs}));
    coarse_ = stage(own_, "context16", linear(own_, {"context_down", 4, sizes_.coarse}, {children(fine_)}));
  }

  std::vector<TensorId> add_analysis() {
    Inputs inputs = with_prediction({{kSourceResidualPort}, {fine_}}, {{kFitPort}});
    if (sizes_.finest > 0 && sizes_.blocks.at("enc4") > 0) {
      const LinearOp entry = doubling(with_prediction({{kSourceResidualPort}}, {{kDetailPort}}));
      inputs = children(stage(own_, "enc4", linear(own_, {"enc4_in", 2, sizes_.finest}, entry)), inputs);
    }
    TensorId hidden = stage(own_, "enc8", linear(own_, {"enc_in", 3, sizes_.fine}, {inputs}));
    hidden =
        stage(trunk_, "enc16", linear(own_, {"enc_down", 4, sizes_.coarse}, {children(hidden, {{coarse_}})}));
    std::vector<TensorId> latents;
    for (const Band& band : sizes_.bands) {
      const std::string suffix = band_suffix(latents.size());
      const TensorId transformed = linear(trunk_, {"analysis" + suffix, 4, band.channels, Element::kFloat},
                                          {.inputs = children(kSourceResidualPort), .float_weights = true});
      latents.push_back(linear(trunk_, {"y" + suffix, 4, band.channels, Element::kFloat},
                               {.inputs = {{hidden}}, .addend = transformed}));
    }
    return latents;
  }

  TensorId add_hyperprior(const std::vector<TensorId>& latents) {
    Inputs inputs;
    for (const TensorId latent : latents) inputs.push_back({latent, Sampling::kSame, true});
    inputs.push_back({coarse_});
    TensorId hidden = stage(trunk_, "hyper16", linear(trunk_, {"hyper_in", 4, sizes_.hyper}, {inputs}));
    hidden = stage(trunk_, "hyper32", linear(trunk_, {"hyper_down", 5, sizes_.hyper}, {children(hidden)}));
    const TensorId hyper_latent =
        linear(trunk_, {"z", 6, sizes_.hyper_latent, Element::kFloat}, {children(hidden)});

    const TensorId pooled = add(trunk_, {"pooled", 6, sizes_.coarse}, PoolOp{coarse_});
    const TensorId parameters =
        linear(trunk_, {"hyper_prior", 6, 2 * sizes_.hyper_latent, Element::kFloat}, {{{pooled}}});
    const TensorId restored = code("z_hat", hyper_latent, parameters, {});
    LinearOp up = doubling(
        {{stage(trunk_, "prior32", linear(trunk_, {"hyper_up", 5, sizes_.hyper}, doubling({{restored}})))}});
    up.addend = coarse_;
    return stage(trunk_, "prior", linear(trunk_, {"prior_up", 4, sizes_.coarse}, up));
  }

  // Tells the prior what these passes coded.
  void refine_prior(const std::vector<TensorId>& passes) {
    const std::string number = std::to_string(pass_count_ - 1);
    LinearOp known{.phases = 4, .addend = prior_};
    for (const TensorId values : passes) known.inputs.push_back({values});
    known.inputs.push_back({graph_.pass_of(passes.back())->magnitudes});
    prior_ = blocks(trunk_ + "refine." + number, sizes_.blocks.at("refine"), sizes_.refine_groups,
                    linear(trunk_, {"known." + number, 4, sizes_.coarse}, known));
  }

  TensorId add_passes(TensorId latent, std::size_t band) {
    const auto [channels, passes] = sizes_.bands[band];
    MergeOp merge;
    for (int pass = 0; pass < passes; ++pass) {
      const std::string number = std::to_string(pass_count_);
      const TensorId head = linear(trunk_, {"heads." + number, 4, 2 * channels / passes, Element::kFloat},
                                   {.inputs = {{prior_}}, .phases = passes == 1 ? 1 : 4});
      merge.passes.push_back(code("pass" + number, latent, head, mask_of(pass, passes)));
      ++pass_count_;
      if (pass + 1 < passes || band + 1 < sizes_.bands.size()) refine_prior(merge.passes);
    }
    return passes == 1 ? merge.passes[0]
                       : add(trunk_, {"y_hat" + band_suffix(band), 4, channels, Element::kFloat}, merge);
  }

  // From the synthesis at 1/16 size to that at 1/8.
  LinearOp rise(TensorId hidden, TensorId transformed) {
    LinearOp up = doubling({{hidden}});
    up.addend = fine_;
    if (sizes_.subpel_kernel > 0) {
      up = {.inputs = {{fine_}},
            .addend = add(own_, {"dec_subpel", 3, sizes_.fine}, SubpelConvOp{hidden, sizes_.subpel_kernel})};
    }
    if (sizes_.hard_depth_conv) up.inputs.push_back({transformed});
    return up;
  }

  void add_output(Port port, const LinearOp& op) {
    graph_.tensors[port].name.insert(0, own_);
    graph_.nodes.push_back({port, op});
  }

  void add_synthesis(const Inputs& latents) {
    Inputs inputs = latents;
    inputs.push_back({prior_});
    TensorId hidden = stage(trunk_, "dec16", linear(trunk_, {"dec_in", 4, sizes_.coarse}, {inputs}));
    const int cell_channels = graph_.tensors[kResidualPort].channels;
    LinearOp transform = doubling(latents);
    transform.float_weights = true;
    const TensorId transformed = linear(trunk_, {"synthesis", 3, cell_channels, Element::kFloat}, transform);
    hidden = stage(own_, "dec8", linear(own_, {"dec_up", 3, sizes_.fine}, rise(hidden, transformed)));
    LinearOp residual{.inputs = {{hidden}}, .addend = transformed};
    LinearOp gates{.inputs = {{hidden}}};
    if (sizes_.finest > 0) {
      const TensorId draft = linear(own_, {"draft", 3, cell_channels, Element::kFloat}, residual);
      const LinearOp entry =
          doubling(with_prediction({{hidden}, {draft}}, {{kDetailPort}, {kDifferencePort}}));
      const TensorId finest = stage(own_, "dec4", linear(own_, {"dec4_in", 2, sizes_.finest}, entry));
      residual = {.inputs = children(finest), .addend = draft};
      gates.inputs = children(finest, gates.inputs);
    }
    add_output(kResidualPort, residual);
    if (predicts_) return add_output(kGatesPort, gates);
    graph_.outputs.erase("gates");
  }

  const GraphSizes& sizes_;
  // What the names of layers start with.
  std::string own_;
  std::string trunk_;
  bool predicts_;
  std::map<std::string, int> conditions_;  // where each layer's start
  Graph graph_ = all_ports();
  // What the networks make of the prediction.
  TensorId fine_ = 0;
  TensorId coarse_ = 0;
  TensorId prior_ = 0;
  int pass_count_ = 0;
};

}  // namespace

std::vector<Graph> build_graphs(const Architecture& architecture) {
  std::vector<Graph> graphs;
  int first_condition = 0;
  for (const GraphSizes& sizes : architecture.graphs) {
    check_graph(graphs.emplace_back(GraphBuilder(sizes, first_condition).build()),
                architecture.condition_count());
    first_condition += sizes.condition_count();
  }
  return graphs;
}

}  // namespace nvc::train
