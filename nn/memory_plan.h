// Where each tensor lies in one arena. Tensors that are never needed at the same time share memory.
#pragma once

#include <vector>

#include "nn/graph.h"

namespace nvc {

struct MemoryPlan {
  std::vector<std::size_t> offsets;  // by tensor
  std::size_t bytes = 0;
};

[[nodiscard]] MemoryPlan plan_memory(const Graph& graph, Direction direction, int width, int height);

}  // namespace nvc
