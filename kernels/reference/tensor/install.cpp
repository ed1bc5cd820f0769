// The plain tensor kernels, on a CPU's threads.
#include "kernels/runtime/parallel.h"
#include "kernels/tensor/plain.h"

namespace nvc::ops::reference {
namespace {

struct Loop {
  template <class Args>
  static void run(Queue& queue, const Args& args) {
    constexpr std::ptrdiff_t kMostTasks = 256;
    const std::ptrdiff_t items = args.items();
    const std::ptrdiff_t tasks = minimum(items, kMostTasks);
    parallel_for(queue, static_cast<int>(tasks), [&](int task) {
      const Args own = args;  // which stores through its pointers cannot change
      const std::ptrdiff_t end = items * (task + 1) / tasks;
      for (std::ptrdiff_t item = items * task / tasks; item < end; ++item) own(item);
    });
  }
};

}  // namespace

void install(KernelTable& table) { table.tensor = plain_kernels<Loop>(); }

}  // namespace nvc::ops::reference
