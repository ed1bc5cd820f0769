#include "apps/train/model/architecture.h"

#include <fstream>

#include "nn/frame_ports.h"
#include "nn/graph_check.h"
#include "nn/json_fields.h"

namespace nvc::train {
namespace {

using Inputs = std::vector<LinearOp::Input>;

constexpr int kMaxConfigBytes = 65536;
constexpr int kMaxStageBlocks = 32;

// The four finer positions under each output, and more inputs after them.
Inputs children(TensorId tensor, const Inputs& more = {}) {
  Inputs inputs;
  for (int child = 0; child < 4; ++child) inputs.push_back({tensor, static_cast<Sampling>(child)});
  inputs.insert(inputs.end(), more.begin(), more.end());
  return inputs;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const Architecture& sizes) : sizes_(sizes) {}

  Graph build() && {
    add_context();
    const TensorId latent = add_analysis();
    TensorId prior = add_hyperprior(latent);
    const TensorId restored = add_passes(latent, prior);
    add_synthesis(restored, prior);
    return std::move(graph_);
  }

 private:
  TensorId declare(const TensorSpec& tensor) {
    graph_.tensors.push_back(tensor);
    return static_cast<TensorId>(graph_.tensors.size()) - 1;
  }

  template <class Op>
  TensorId add(const TensorSpec& output, const Op& op) {
    return graph_.nodes.emplace_back(Node{declare(output), op}).output;
  }
  TensorId linear(const TensorSpec& output, const LinearOp& op) { return add(output, op); }

  TensorId blocks(const std::string& prefix, int count, int groups, TensorId tensor) {
    for (int i = 0; i < count; ++i) {
      TensorSpec output = graph_.tensors[tensor];
      output.name = prefix + "." + std::to_string(i);
      tensor = sizes_.depth_conv ? add(output, DepthConvOp{tensor}) : add(output, BlockOp{tensor, groups});
    }
    return tensor;
  }

  // A linear layer and the blocks after it.
  TensorId stage(const std::string& name, const TensorSpec& entry, const LinearOp& op) {
    return blocks(name, sizes_.blocks.at(name), sizes_.block_groups, linear(entry, op));
  }

  TensorId code(const std::string& name, TensorId latent, TensorId parameters, const PassMask& mask) {
    const TensorSpec head = graph_.tensors[parameters];
    const TensorId magnitudes = declare({name + ".size", head.level, head.channels / 2});
    return add({name, head.level, head.channels / 2, Element::kFloat},
               LatentOp{latent, parameters, mask, magnitudes});
  }

  void add_context() {
    fine_ = stage("context8", {"context_in", 3, sizes_.fine},
                  {.inputs = {{kDetailPort}, {kDifferencePort}, {kSidePort}}, .condition = 0});
    coarse_ = stage("context16", {"context_down", 4, sizes_.coarse}, {children(fine_)});
  }

  TensorId add_analysis() {
    const TensorId transformed = linear({"analysis", 4, sizes_.latent, Element::kFloat},
                                        {.inputs = children(kSourceResidualPort), .float_weights = true});
    TensorId hidden =
        stage("enc8", {"enc_in", 3, sizes_.fine},
              {.inputs = {{kSourceResidualPort}, {fine_}, {kFitPort}}, .condition = sizes_.fine});
    hidden = stage("enc16", {"enc_down", 4, sizes_.coarse}, {children(hidden, {{coarse_}})});
    return linear({"y", 4, sizes_.latent, Element::kFloat}, {.inputs = {{hidden}}, .addend = transformed});
  }

  TensorId add_hyperprior(TensorId latent) {
    TensorId hidden = stage("hyper16", {"hyper_in", 4, sizes_.hyper},
                            {.inputs = {{latent, Sampling::kSame, true}, {coarse_}}});
    hidden = stage("hyper32", {"hyper_down", 5, sizes_.hyper}, {children(hidden)});
    const TensorId hyper_latent = linear({"z", 6, sizes_.hyper_latent, Element::kFloat}, {children(hidden)});

    const TensorId pooled = add({"pooled", 6, sizes_.coarse}, PoolOp{coarse_});
    const TensorId parameters =
        linear({"hyper_prior", 6, 2 * sizes_.hyper_latent, Element::kFloat},
               {.inputs = {{pooled}}, .condition = 2 * (sizes_.fine + sizes_.coarse)});
    const TensorId restored = code("z_hat", hyper_latent, parameters, {});
    hidden = stage("prior32", {"hyper_up", 5, sizes_.hyper},
                   {.inputs = {{restored, Sampling::kParent}}, .phases = 4});
    return stage("prior", {"prior_up", 4, sizes_.coarse},
                 {.inputs = {{hidden, Sampling::kParent}},
                  .phases = 4,
                  .condition = 2 * sizes_.fine,
                  .addend = coarse_});
  }

  // Each pass refines `prior` with what the passes before it coded.
  TensorId add_passes(TensorId latent, TensorId& prior) {
    MergeOp merge;
    for (int pass = 0; pass < kPasses; ++pass) {
      if (pass > 0) {
        const std::string number = std::to_string(pass - 1);
        LinearOp known{.phases = 4, .addend = prior};
        for (const TensorId values : merge.passes) known.inputs.push_back({values});
        known.inputs.push_back({graph_.pass_of(merge.passes.back())->magnitudes});
        prior = blocks("refine." + number, sizes_.blocks.at("refine"), sizes_.refine_groups,
                       linear({"known." + number, 4, sizes_.coarse}, known));
      }
      const TensorId head =
          linear({"heads." + std::to_string(pass), 4, 2 * sizes_.latent / kPasses, Element::kFloat},
                 {.inputs = {{prior}}, .phases = 4});
      // The positions of a 2x2 block, numbered clockwise, take the groups in different orders.
      const auto group = [&](int position) { return static_cast<std::uint8_t>(pass ^ position); };
      merge.passes.push_back(
          code("pass" + std::to_string(pass), latent, head, {{group(0), group(1), group(3), group(2)}}));
    }
    return add({"y_hat", 4, sizes_.latent, Element::kFloat}, merge);
  }

  void add_synthesis(TensorId latent, TensorId prior) {
    TensorId hidden = stage("dec16", {"dec_in", 4, sizes_.coarse},
                            {.inputs = {{latent}, {prior}}, .condition = 2 * sizes_.fine + sizes_.coarse});
    LinearOp up{.inputs = {{hidden, Sampling::kParent}}, .phases = 4, .addend = fine_};
    if (sizes_.subpel_kernel > 0) {
      const SubpelConvOp subpel{hidden, sizes_.subpel_kernel, {fine_}};
      up = {{{add({"dec_subpel", 3, 2 * sizes_.fine}, subpel)}}};
    }
    hidden = stage("dec8", {"dec_up", 3, sizes_.fine}, up);
    const TensorId transformed =
        linear({"synthesis", 3, graph_.tensors[kResidualPort].channels, Element::kFloat},
               {.inputs = {{latent, Sampling::kParent}}, .float_weights = true, .phases = 4});
    graph_.nodes.push_back({kResidualPort, LinearOp{.inputs = {{hidden}}, .addend = transformed}});
    graph_.nodes.push_back({kGatesPort, LinearOp{.inputs = {{hidden}}}});
  }

  const Architecture& sizes_;
  Graph graph_ = all_ports();
  // What the networks make of the prediction.
  TensorId fine_ = 0;
  TensorId coarse_ = 0;
};

int bounded(JsonFields& fields, const std::string& key, int low, int high, int multiple = 1) {
  const nlohmann::json& value = fields.at(key);
  if (value.is_number_integer() && value >= low && value <= high && value.get<int>() % multiple == 0)
    return value;
  throw Error(ErrorKind::kFailed,
              quote_name(key) + " must be " +
                  (multiple == 1 ? "a whole number" : "a multiple of " + std::to_string(multiple)) +
                  " from " + std::to_string(low) + " to " + std::to_string(high));
}

Architecture parse_architecture(const nlohmann::json& config) {
  JsonFields top(config);
  JsonFields channels(top.at("channels"));
  JsonFields groups(top.at("groups"));
  JsonFields blocks(top.at("blocks"));
  const auto width = [&](const char* key) { return bounded(channels, key, 32, 256, 32); };
  Architecture sizes{.fine = width("fine"),
                     .coarse = width("coarse"),
                     .latent = bounded(channels, "latent", 128, 384, 128),
                     .hyper = width("hyper"),
                     .hyper_latent = width("hyper_latent"),
                     .condition = width("condition"),
                     .block_groups = bounded(groups, "block", 1, 8),
                     .refine_groups = bounded(groups, "refine", 1, 8)};
  for (const char* stage : {"context8", "context16", "enc8", "enc16", "hyper16", "hyper32", "prior32",
                            "prior", "refine", "dec16", "dec8"})
    sizes.blocks[stage] = bounded(blocks, stage, 0, kMaxStageBlocks);
  sizes.depth_conv = top.flag("depth_conv");
  if (top.has("subpel_kernel")) sizes.subpel_kernel = bounded(top, "subpel_kernel", 1, 5);
  for (const JsonFields* fields : {&top, &channels, &groups, &blocks}) fields->finish();
  return sizes;
}

}  // namespace

Architecture read_architecture(const std::string& path) {
  try {
    std::string text(kMaxConfigBytes + 1, ' ');
    std::ifstream file(path);
    if (!file || file.read(text.data(), std::ssize(text)).bad())
      throw Error(ErrorKind::kFailed, "cannot read the config: " + std::generic_category().message(errno));
    if (file.gcount() > kMaxConfigBytes) throw Error(ErrorKind::kFailed, "a config may have at most 64 KiB");
    Architecture architecture = parse_architecture(nlohmann::json::parse(text));
    static_cast<void>(build_graph(architecture));
    return architecture;
  } catch (const nlohmann::json::exception&) {
    throw Error(ErrorKind::kFailed, path + ": the config is not JSON");
  } catch (const Error& error) {
    throw Error(ErrorKind::kFailed, path + ": " + error.what());
  }
}

Graph build_graph(const Architecture& architecture) {
  Graph graph = GraphBuilder(architecture).build();
  check_graph(graph, architecture.condition_count());
  return graph;
}

}  // namespace nvc::train
