// A worker's executors, one for each of the model's graphs. Only one runs at a time, so they share their
// memory.
#pragma once

#include <vector>

#include "codec/common/engine.h"
#include "codec/common/frame.h"
#include "nn/executor.h"

namespace nvc {

class GraphSet {
 public:
  GraphSet(const Engine& engine, Direction direction, const FrameLayout& layout);

  // About what that and a symbol coder for it take.
  [[nodiscard]] static int bytes_per_pixel(const Model& model, Direction direction);

  // Throws ErrorKind::kDamaged if the model lacks it.
  [[nodiscard]] Executor& executor(int graph);
  // The most symbols of each pass, in any graph.
  [[nodiscard]] const std::vector<std::uint32_t>& pass_sizes() const { return pass_sizes_; }
  // It holds nothing from one frame to the next.
  [[nodiscard]] const Buffer& arena() const { return arena_; }

 private:
  Buffer arena_;
  std::vector<Executor> executors_;
  std::vector<std::uint32_t> pass_sizes_;
};

}  // namespace nvc
