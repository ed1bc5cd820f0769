#include "nn/frame_ports.h"

#include "kernels/picture/kernels.h"
#include "kernels/runtime/error.h"

namespace nvc {
namespace {

void check_like(const Graph& graph, const Ports& used, const Ports& known, const std::string& role) {
  for (const auto& [name, id] : used) {
    if (!known.contains(name))
      throw Error(ErrorKind::kFailed, "this version of nvc does not know the " + role + " '" + name + "'");
    if (!graph.tensors[id].has_shape_of(all_ports().tensors[known.at(name)]))
      throw Error(ErrorKind::kFailed, "the " + role + " '" + name + "' has the wrong shape");
  }
}

}  // namespace

const Graph& all_ports() {
  static const Graph ports = [] {
    Graph graph{.name = "default"};
    const auto add = [&](Ports& role, const char* name, int channels, Element element) {
      role[name] = static_cast<TensorId>(graph.tensors.size());
      graph.tensors.push_back({name, kCellLevel, channels, element});
    };
    add(graph.inputs, "detail", kCellChannels, Element::kBf16);
    add(graph.inputs, "difference", kCellChannels, Element::kBf16);
    add(graph.inputs, "side", kSideChannels, Element::kBf16);
    add(graph.encoder_inputs, "source_residual", kCellChannels, Element::kFloat);
    add(graph.encoder_inputs, "fit", kGateChannels, Element::kBf16);
    add(graph.outputs, "residual", kCellChannels, Element::kFloat);
    add(graph.outputs, "gates", kGateChannels, Element::kFloat);
    return graph;
  }();
  return ports;
}

std::optional<TensorId> tensor_of(const Graph& graph, Port port) {
  for (const Ports* role : {&graph.inputs, &graph.encoder_inputs, &graph.outputs}) {
    if (const auto found = role->find(all_ports().tensors[port].name); found != role->end())
      return found->second;
  }
  return std::nullopt;
}

void check_ports(const Graph& graph) {
  check_like(graph, graph.inputs, all_ports().inputs, "input");
  check_like(graph, graph.encoder_inputs, all_ports().encoder_inputs, "encoder input");
  check_like(graph, graph.outputs, all_ports().outputs, "output");
  if (!tensor_of(graph, kResidualPort))
    throw Error(ErrorKind::kFailed, "the graph '" + graph.name + "' has no output 'residual'");
}

}  // namespace nvc
