// How CPU kernels spread work over their device's threads.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

class Queue;

struct IndexedTask {
  void (*call)(const void* context, int index);
  const void* context;
};

void run_parallel(Queue& cpu_queue, int count, IndexedTask task);

// Calls body(0) to body(count - 1) in any order, under the default floating-point environment, and returns
// when all have. The body must not throw or call parallel_for.
template <class Body>
NVC_INLINE void parallel_for(Queue& cpu_queue, int count, const Body& body) {
  const auto call = [](const void* context, int index) { (*static_cast<const Body*>(context))(index); };
  run_parallel(cpu_queue, count, {call, &body});
}

// Calls body(x, y) for each position of anything with a width and a height.
template <class Grid, class Body>
NVC_INLINE void for_each_position(Queue& cpu_queue, const Grid& grid, const Body& body) {
  parallel_for(cpu_queue, grid.height, [&](int y) {
    for (int x = 0; x < grid.width; ++x) body(x, y);
  });
}

// This thread's own working memory, aligned to 64 and valid until its next call.
void* thread_scratch(std::size_t bytes);

}  // namespace nvc
