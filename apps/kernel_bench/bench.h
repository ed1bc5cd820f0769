// Times kernels beside their peers, and prints the rows of a Markdown table.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/ops/context.h"

namespace nvc::bench {

using ops::DType;
using ops::Tensor;

// Queues one call. The argument counts calls, so that inputs can take turns and stay out of the cache.
using Work = std::function<void(int)>;

struct Contender {
  std::string name;
  Work work;  // empty if this build lacks the peer
};

class Bench {
 public:
  explicit Bench(ops::Context& context) : context_(context) {}

  [[nodiscard]] ops::Context& context() const { return context_; }

  // Uniform values, which repeat only after about a million.
  [[nodiscard]] Tensor random(DType type, const ops::Shape& shape, float low, float high);

  // Times them in turns, and prints a row for each peer.
  void compare(const Contender& ours, const std::vector<Contender>& peers) const;

  // Warns unless the two results agree, within the tolerance relative to the largest. The fault may be the
  // peer's: without VNNI, oneDNN's int8 sums saturate.
  void check_agreement(const Tensor& ours, const Tensor& peers, float tolerance) const;

 private:
  ops::Context& context_;
  unsigned seed_ = 1;
};

// Runs a batch of calls and returns the seconds for each.
using Stopwatch = std::function<double()>;

// Replays the calls from a CUDA graph, between two events.
[[nodiscard]] Stopwatch gpu_stopwatch(Queue& queue, const Work& work, int calls);

}  // namespace nvc::bench
