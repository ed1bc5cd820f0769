#include "nn/graph_check.h"

#include <algorithm>
#include <set>

#include "kernels/latent/rans_kernels.h"
#include "kernels/runtime/error.h"

namespace nvc {
namespace {

constexpr int kMaxBlockGroups = 8;
// With these two, the counts and byte offsets of the largest frame fit in 32 bits.
constexpr int kFinestLatentLevel = 4;
constexpr int kMaxLatentChannels = 768;

void require(bool holds, const std::string& name, const char* rule) {
  if (!holds) throw Error(ErrorKind::kFailed, "'" + name + "' " + rule);
}

class NodeChecker {
 public:
  NodeChecker(const Graph& graph, const Node& node, int condition_count)
      : graph_(graph), output_(graph.tensors[node.output]), condition_count_(condition_count) {}

  void operator()(const LinearOp& op) const {
    check(!op.inputs.empty() && op.inputs.size() <= kMaxLinearInputs, "needs 1 to 8 inputs");
    check(op.phases == 1 || op.phases == 4, "needs 1 or 4 phases");
    int depth = 0;
    for (const LinearOp::Input& input : op.inputs) {
      const TensorSpec& tensor = spec(input.tensor);
      const int coarser = input.sampling == Sampling::kSame     ? 0
                          : input.sampling == Sampling::kParent ? 1
                                                                : -1;
      check(tensor.level == output_.level + coarser, "samples an input at the wrong level");
      check(!op.float_weights || (tensor.element == Element::kFloat && !input.absolute),
            "needs plain float inputs");
      depth += tensor.channels;
    }
    check(depth <= kMaxLinearDepth, "has too many input channels");
    check(!op.addend || matches(spec(*op.addend), output_.channels), "has an addend of another shape");
    check(!op.condition || (*op.condition >= 0 && *op.condition % kChannelAlignment == 0 &&
                            *op.condition <= condition_count_ - output_.channels),
          "reads conditions that the model does not make");
  }

  void operator()(const BlockOp& op) const {
    check(is_block_width(output_.channels), "needs 32, 64, 128 or 256 channels");
    check(op.groups >= 1 && op.groups <= kMaxBlockGroups, "needs 1 to 8 groups");
    check(matches(spec(op.input), output_.channels, Element::kBf16) && output_.element == Element::kBf16,
          "needs a bf16 input and output of one shape");
  }

  void operator()(const PoolOp& op) const {
    check(spec(op.input).channels == output_.channels && spec(op.input).level < output_.level,
          "needs a finer input with the same channels");
  }

  void operator()(const LatentOp& op) const {
    check(output_.element == Element::kFloat && output_.level >= kFinestLatentLevel,
          "needs a float output at level 4 or above");
    check(matches(spec(op.parameters), 2 * output_.channels, Element::kFloat),
          "needs a float mean and scale for each channel");
    check(matches(spec(op.magnitudes), output_.channels, Element::kBf16),
          "needs bf16 magnitudes of its own shape");
    const TensorSpec& latent = spec(op.latent);
    check(matches(latent, latent.channels, Element::kFloat), "needs a float latent at its own level");
    for (const int group : op.mask.groups)
      check((group + 1) * output_.channels <= latent.channels, "masks a group that its latent lacks");
  }

  void operator()(const MergeOp& op) const {
    const int count = static_cast<int>(op.passes.size());
    check(count >= 1 && count <= kMaxPasses && output_.element == Element::kFloat,
          "needs 1 to 4 passes and a float output");
    std::set<std::pair<int, int>> covered;
    for (const TensorId values : op.passes) {
      const LatentOp* pass = graph_.pass_of(values);
      check(pass != nullptr && spec(values).level == output_.level &&
                spec(values).channels * count == output_.channels,
            "needs passes that fill its channels");
      for (int phase = 0; phase < 4; ++phase) {
        const int group = pass->mask.groups[phase];
        check(group < count && covered.emplace(phase, group).second,
              "needs masks that cover each group once");
      }
    }
  }

  void operator()(const DepthConvOp& op) const {
    check(spec(op.input).level == output_.level, "needs an input at its own level");
    check(own_channels(op.extra) <= kMaxChannels / 2, "makes more than 256 channels of its own");
  }

  void operator()(const SubpelConvOp& op) const {
    check(spec(op.input).level == output_.level + 1, "needs an input one level coarser");
    check(op.kernel == 1 || op.kernel == 3 || op.kernel == 5, "needs a kernel of 1, 3 or 5");
    static_cast<void>(own_channels(op.extra));
  }

 private:
  [[nodiscard]] int own_channels(const Concatenation& extra) const {
    if (!extra.tensor) return output_.channels;
    const TensorSpec& joined = spec(*extra.tensor);
    check(joined.level == output_.level && joined.channels < output_.channels,
          "concatenates a tensor of another level, or too many channels");
    return output_.channels - joined.channels;
  }
  void check(bool holds, const char* rule) const { require(holds, output_.name, rule); }
  [[nodiscard]] const TensorSpec& spec(TensorId id) const { return graph_.tensors[id]; }
  [[nodiscard]] bool matches(const TensorSpec& tensor, int channels,
                             std::optional<Element> element = {}) const {
    return tensor.level == output_.level && tensor.channels == channels &&
           element.value_or(tensor.element) == tensor.element;
  }

  const Graph& graph_;
  const TensorSpec& output_;
  int condition_count_;
};

void check_tensor(const TensorSpec& tensor) {
  require(tensor.level >= kFinestLevel && tensor.level <= kCoarsestLevel, tensor.name,
          "needs a level of 2 to 7");
  require(tensor.channels > 0 && tensor.channels <= kMaxChannels && tensor.channels % kChannelAlignment == 0,
          tensor.name, "needs a multiple of 32 channels, up to 512");
  require(tensor.level > kFinestLevel || tensor.channels <= kMaxChannels / 4, tensor.name,
          "has over 128 channels at level 2");
}

void check_data_flow(const Graph& graph) {
  std::vector<bool> made(graph.tensors.size());
  for (const TensorId id : graph.filled_by(Direction::kEncode)) made.at(id) = true;
  for (const Node& node : graph.nodes) {
    for (const TensorId id : Graph::reads(node, Direction::kEncode))
      require(made.at(id), graph.tensors[id].name, "is read before it is made");
    for (const TensorId id : Graph::writes(node)) {
      require(!made.at(id), graph.tensors[id].name, "is made twice");
      made[id] = true;
    }
  }
  const std::vector<bool> encoder_only = graph.encoder_only();
  for (const auto& [port, id] : graph.outputs)
    require(made.at(id) && !encoder_only[id], port, "must be made from what a decoder knows");
  int passes = 0;
  int channels = 0;
  for (const Node& node : graph.nodes) {
    if (!std::holds_alternative<LatentOp>(node.op)) continue;
    const TensorSpec& values = graph.tensors[node.output];
    channels += values.channels;
    require(!encoder_only[node.output], values.name, "must be coded with what a decoder knows");
    require(++passes <= kMaxFramePasses && channels <= kMaxLatentChannels, values.name,
            "is past the limit of 8 passes and 768 coded channels");
  }
  require(passes > 0, graph.name, "codes no latent");
}

}  // namespace

void check_graph(const Graph& graph, int condition_count) {
  require(graph.nodes.size() <= kMaxGraphNodes, graph.name, "has more than 1024 nodes");
  std::for_each(graph.tensors.begin(), graph.tensors.end(), check_tensor);
  check_data_flow(graph);
  for (const Node& node : graph.nodes) std::visit(NodeChecker(graph, node, condition_count), node.op);
}

}  // namespace nvc
