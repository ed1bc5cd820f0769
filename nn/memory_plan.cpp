#include "nn/memory_plan.h"

#include <algorithm>
#include <map>

namespace nvc {

MemoryPlan plan_memory(const Graph& graph, Direction direction, int width, int height) {
  const std::vector<int> schedule = graph.schedule(direction);
  std::vector<int> last_reader(graph.tensors.size(), -1);
  for (const int index : schedule) {
    for (const TensorId id : Graph::reads(graph.nodes[index], direction)) last_reader[id] = index;
  }
  for (const auto& [port, id] : graph.outputs) last_reader[id] = static_cast<int>(graph.nodes.size());

  struct Occupant {
    TensorId tensor;
    std::size_t end;
  };
  std::map<std::size_t, Occupant> occupied;  // by offset
  MemoryPlan plan{.offsets = std::vector<std::size_t>(graph.tensors.size())};
  const auto place = [&](TensorId id) {
    const TensorView shape = graph.tensors[id].shape(width, height);
    const auto bytes = round_up<std::size_t>(shape.size() * element_bytes(shape.element), 256);
    std::size_t offset = 0;
    for (const auto& [start, occupant] : occupied) {
      if (offset + bytes <= start) break;
      offset = occupant.end;
    }
    occupied[offset] = {id, offset + bytes};
    plan.offsets[id] = offset;
    plan.bytes = std::max(plan.bytes, offset + bytes);
  };

  for (const TensorId id : graph.filled_by(direction)) place(id);
  for (const int index : schedule) {
    for (const TensorId id : Graph::writes(graph.nodes[index])) place(id);
    std::erase_if(occupied, [&](const auto& entry) { return last_reader[entry.second.tensor] <= index; });
  }
  return plan;
}

}  // namespace nvc
