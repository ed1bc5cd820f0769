#include "nn/graph_json.h"

#include <array>

#include "nn/frame_ports.h"
#include "nn/graph_check.h"
#include "nn/json_fields.h"

namespace nvc {
namespace {

using nlohmann::json;

enum Operation {
  kLinear,
  kFloatLinear,
  kBlock,
  kPool,
  kLatent,
  kMerge,
  kDepthConv,
  kSubpelConv,
  kHardDepthConv
};
constexpr std::array<std::string_view, 9> kOperations = {"linear",     "float_linear",   "block",
                                                         "pool",       "latent",         "merge",
                                                         "depth_conv", "subpel_conv_2x", "hard_depth_conv"};
constexpr std::array<std::string_view, 6> kSamplings = {"child0", "child1", "child2",
                                                        "child3", "same",   "parent"};
constexpr std::array<std::string_view, 2> kElements = {"bf16", "float"};

std::string checked_name(const std::string& name) {
  if (!name.empty() && name.size() <= 64 &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos)
    return name;
  throw Error(ErrorKind::kFailed, "the name " + quote_name(name) + " is not 1 to 64 of a-z, 0-9, _ and .");
}

TensorSpec read_tensor(JsonFields& fields) {
  return {fields.text("name"), fields.integer("level"), fields.integer("channels"),
          static_cast<Element>(fields.choice("element", kElements))};
}

json tensor_fields(const TensorSpec& tensor) {
  return {{"name", tensor.name},
          {"level", tensor.level},
          {"channels", tensor.channels},
          {"element", kElements.at(static_cast<std::size_t>(tensor.element))}};
}

const json& short_list(const json& list, const std::string& what) {
  if (list.is_array() && list.size() <= kMaxGraphNodes) return list;
  throw Error(ErrorKind::kFailed, "a graph needs a list of at most 1024 " + what);
}

class GraphReader {
 public:
  explicit GraphReader(Graph& graph) : graph_(graph) {}

  void add_inputs(const json& inputs, Ports& ports) {
    for (const json& item : short_list(inputs, "inputs")) {
      JsonFields fields(item);
      const TensorSpec input = read_tensor(fields);
      fields.finish();
      ports[input.name] = declare(input);
    }
  }

  void add_nodes(const json& nodes) {
    for (const json& node : short_list(nodes, "nodes")) add_node(JsonFields(node));
  }

  void add_outputs(const json& outputs) {
    for (const auto& item : outputs.items()) graph_.outputs[checked_name(item.key())] = find(item.value());
  }

 private:
  void add_node(JsonFields fields) {
    const int operation = fields.choice("operation", kOperations);
    const TensorSpec output = read_tensor(fields);
    Node node{.output = declare(output)};
    if (operation == kLinear || operation == kFloatLinear)
      node.op = read_linear(fields, operation == kFloatLinear);
    if (operation == kBlock || operation == kHardDepthConv)
      node.op = BlockOp{find(fields.at("input")), fields.integer("groups"), operation == kHardDepthConv};
    if (operation == kPool) node.op = PoolOp{find(fields.at("input"))};
    if (operation == kLatent) node.op = read_latent(fields, output);
    if (operation == kMerge) {
      MergeOp merge;
      for (const json& pass : fields.at("passes")) merge.passes.push_back(find(pass));
      node.op = merge;
    }
    if (operation == kDepthConv) {
      node.op = DepthConvOp{find(fields.at("input")), fields.flag("force_adaptor"), fields.flag("shortcut"),
                            fields.flag("stepped"), read_concatenation(fields)};
    }
    if (operation == kSubpelConv)
      node.op = SubpelConvOp{find(fields.at("input")), fields.integer("kernel"), read_concatenation(fields)};
    fields.finish();
    graph_.nodes.push_back(std::move(node));
  }

  LinearOp read_linear(JsonFields& fields, bool float_weights) {
    LinearOp op{.float_weights = float_weights};
    for (const json& item : fields.at("inputs")) {
      JsonFields input(item);
      op.inputs.push_back({find(input.at("tensor")),
                           input.has("sampling") ? static_cast<Sampling>(input.choice("sampling", kSamplings))
                                                 : Sampling::kSame,
                           input.flag("absolute")});
      input.finish();
    }
    if (fields.has("phases")) op.phases = fields.integer("phases");
    if (fields.has("condition")) op.condition = fields.integer("condition");
    if (fields.has("addend")) op.addend = find(fields.at("addend"));
    return op;
  }

  Concatenation read_concatenation(JsonFields& fields) const {
    if (fields.has("prepend")) return {find(fields.at("prepend")), true};
    if (fields.has("append")) return {find(fields.at("append")), false};
    return {};
  }

  LatentOp read_latent(JsonFields& fields, const TensorSpec& values) {
    LatentOp op{.latent = find(fields.at("latent")), .parameters = find(fields.at("parameters"))};
    for (int phase = 0; phase < 4; ++phase)
      op.mask.groups[phase] = json_integer(fields.at("groups").at(phase), 0, 255);
    op.magnitudes = declare({fields.text("magnitudes"), values.level, values.channels, Element::kBf16});
    return op;
  }

  [[nodiscard]] TensorId position_of(const std::string& name) const {
    const auto& tensors = graph_.tensors;
    return static_cast<TensorId>(
        std::find_if(tensors.begin(), tensors.end(), [&](const TensorSpec& t) { return t.name == name; }) -
        tensors.begin());
  }

  [[nodiscard]] TensorId find(const json& name) const {
    const TensorId id = position_of(name.get<std::string>());
    if (id == std::ssize(graph_.tensors))
      throw Error(ErrorKind::kFailed, quote_name(name) + " is read before it is made");
    return id;
  }

  TensorId declare(const TensorSpec& tensor) {
    const TensorId id = position_of(checked_name(tensor.name));
    if (id == std::ssize(graph_.tensors)) graph_.tensors.push_back(tensor);
    if (!graph_.tensors[id].has_shape_of(tensor))
      throw Error(ErrorKind::kFailed, quote_name(tensor.name) + " already has another shape");
    return id;
  }

  Graph& graph_;
};

void write_linear(const Graph& graph, const LinearOp& op, json& fields) {
  for (const LinearOp::Input& input : op.inputs) {
    json item = {{"tensor", graph.tensors[input.tensor].name}};
    if (input.sampling != Sampling::kSame)
      item["sampling"] = kSamplings.at(static_cast<std::size_t>(input.sampling));
    if (input.absolute) item["absolute"] = true;
    fields["inputs"].push_back(item);
  }
  if (op.phases != 1) fields["phases"] = op.phases;
  if (op.condition) fields["condition"] = *op.condition;
  if (op.addend) fields["addend"] = graph.tensors[*op.addend].name;
}

}  // namespace

std::string operation_name(const Node& node) {
  const Operation operation = std::visit(
      Overloaded{[](const LinearOp& op) { return op.float_weights ? kFloatLinear : kLinear; },
                 [](const BlockOp& op) { return op.is_depth_conv ? kHardDepthConv : kBlock; },
                 [](const PoolOp&) { return kPool; }, [](const LatentOp&) { return kLatent; },
                 [](const MergeOp&) { return kMerge; }, [](const DepthConvOp&) { return kDepthConv; },
                 [](const SubpelConvOp&) { return kSubpelConv; }},
      node.op);
  return std::string(kOperations.at(operation));
}

Graph graph_from_json(const json& description) {
  JsonFields fields(description);
  Graph graph{.name = checked_name(fields.text("name"))};
  GraphReader reader(graph);
  reader.add_inputs(fields.at("inputs"), graph.inputs);
  reader.add_inputs(fields.at("encoder_inputs"), graph.encoder_inputs);
  reader.add_nodes(fields.at("nodes"));
  reader.add_outputs(fields.at("outputs"));
  fields.finish();
  return graph;
}

Graph graph_from_nodes(const json& nodes) {
  Graph graph = all_ports();
  GraphReader(graph).add_nodes(nodes);
  return graph;
}

json graph_to_json(const Graph& graph) {
  const auto name = [&](TensorId id) { return graph.tensors[id].name; };
  json nodes = json::array();
  for (const Node& node : graph.nodes) {
    json fields = tensor_fields(graph.tensors[node.output]);
    fields["operation"] = operation_name(node);
    const auto write_inputs = [&](TensorId input, const Concatenation& extra) {
      fields["input"] = name(input);
      if (extra.tensor) fields[extra.in_front ? "prepend" : "append"] = name(*extra.tensor);
    };
    std::visit(Overloaded{[&](const LinearOp& op) { write_linear(graph, op, fields); },
                          [&](const DepthConvOp& op) {
                            write_inputs(op.input, op.extra);
                            fields.update({{"force_adaptor", op.force_adaptor},
                                           {"shortcut", op.shortcut},
                                           {"stepped", op.stepped}});
                          },
                          [&](const SubpelConvOp& op) {
                            write_inputs(op.input, op.extra);
                            fields["kernel"] = op.kernel;
                          },
                          [&](const BlockOp& op) {
                            fields.update({{"input", name(op.input)}, {"groups", op.groups}});
                          },
                          [&](const PoolOp& op) { fields["input"] = name(op.input); },
                          [&](const LatentOp& op) {
                            fields.update({{"latent", name(op.latent)},
                                           {"parameters", name(op.parameters)},
                                           {"groups", op.mask.groups},
                                           {"magnitudes", name(op.magnitudes)}});
                          },
                          [&](const MergeOp& op) {
                            for (const TensorId pass : op.passes) fields["passes"].push_back(name(pass));
                          }},
               node.op);
    nodes.push_back(std::move(fields));
  }
  const auto declared = [&](const Ports& ports) {
    json list = json::array();
    for (const auto& [port, id] : ports) list.push_back(tensor_fields(graph.tensors[id]));
    return list;
  };
  json outputs = json::object();
  for (const auto& [port, id] : graph.outputs) outputs[port] = name(id);
  return {{"name", graph.name},
          {"inputs", declared(graph.inputs)},
          {"encoder_inputs", declared(graph.encoder_inputs)},
          {"nodes", nodes},
          {"outputs", outputs}};
}

}  // namespace nvc
