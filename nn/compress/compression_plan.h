// Choosing each layer's form, so that a model meets its goals with the least loss.
#pragma once

#include <vector>

#include "nn/model_file.h"

namespace nvc::ops {

struct LayerForm {
  Packing packing = Packing::kNone;  // with kNone, the layer stays as it is
  int bits = 8;
  double bytes = 0;
  double loss = 0;  // those of different layers are taken to add up
};

struct LayerChoices {
  double weights = 0;
  double decode_multiply_adds = 0;  // of its matrices
  std::vector<LayerForm> forms;     // at least one
};

struct CompressionGoals {
  double most_bytes = 0;
  double least_sparse_multiply_adds = 0;
  double least_trellis_weights = 0;
};

// The sparse layers come first: no others are sparse, and the last goal is met with the rest. If the goals
// cannot all be met, the result misses some of them.
[[nodiscard]] std::vector<LayerForm> plan_compression(const std::vector<LayerChoices>& layers,
                                                      const CompressionGoals& goals);

}  // namespace nvc::ops
