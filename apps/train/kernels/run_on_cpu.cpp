#include "apps/train/kernels/kernel.h"
#include "kernels/runtime/parallel.h"

namespace nvc::train {
namespace {

constexpr int kIndexesPerTask = 256;

template <class Body>
void run(Queue& queue, const Body& body) {
  const int count = body.count();
  parallel_for(queue, ceil_div(count, kIndexesPerTask), [&](int task) {
    for (int index = task * kIndexesPerTask; index < minimum((task + 1) * kIndexesPerTask, count); ++index) {
      if constexpr (TakesTeam<Body>) {
        body(index, Team{});
      } else {
        body(index);
      }
    }
  });
}

}  // namespace

void run_on_cpu(Queue& queue, const Kernel& kernel) {
  std::visit([&](const auto& body) { run(queue, body); }, kernel);
}

}  // namespace nvc::train
