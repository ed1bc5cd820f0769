// What a model's int8 matrices are multiplied by in use, and the statistics of that.
#pragma once

#include <random>

#include "nn/compress/matrix_groups.h"
#include "nn/executor.h"
#include "nn/layers/weight_compression.h"

namespace nvc::ops {

// One thread uses it at a time. The model must outlive it.
class InputSamples {
 public:
  InputSamples(const Model& model, int positions_per_frame, std::uint32_t seed);

  // Takes random positions of a node that was just queued. Waits for the queue.
  void take(Queue& queue, const Executor& executor, const Node& node);
  void add(const InputSamples& other);

  // For each of its matrices.
  [[nodiscard]] std::vector<Hessians> hessians(Context& context, const MatrixGroup& group) const;

 private:
  // A layer's name, one of its inputs, and a phase.
  using Key = std::tuple<std::string, int, int>;

  void take_block(Queue& queue, const Executor& executor, const Node& node, const BlockOp& block);
  void take_linear(Queue& queue, const Executor& executor, const Node& node, const LinearOp& linear);
  [[nodiscard]] const std::vector<float>& rows_of(const Key& key) const;
  [[nodiscard]] std::vector<Hessians> block_hessians(Context& context, const MatrixGroup& layer,
                                                     const BlockOp& block) const;

  const Model& model_;
  int positions_per_frame_;
  std::mt19937 random_;
  std::map<Key, std::vector<float>> rows_;
};

}  // namespace nvc::ops
