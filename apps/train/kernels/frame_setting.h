// How one picture of a batch is coded. It lies in device memory, so that a CUDA graph can be replayed.
#pragma once

#include "kernels/picture/kernels.h"
#include "kernels/search/kernels.h"
#include "nn/conditions.h"

namespace nvc::train {

// Every field is a 32-bit word, or a few, so that libtorch can slice a table of these.
struct FrameSetting {
  SearchSettings search;
  float conditions[kConditionInputs] = {};
  std::int32_t references = 0;
  std::int32_t has_gates = 1;
  float chroma_gains[2] = {1, 1};
  // Slots in the store of reconstructions.
  std::int32_t l0 = 0;
  std::int32_t l1 = 0;
  std::int32_t output = 0;
  std::uint32_t seed = 0;
  float loss_weight = 1;  // in the loss
};

// The pictures of a batch that one of the model's graphs codes.
struct BatchPart {
  int graph = 0;
  int first = 0;
  int count = 0;
};

NVC_INLINE int step_blocks(int width, int height) {
  return ceil_div(width, kStepBlock) * ceil_div(height, kStepBlock);
}

// The slot that intra frames name as their reference. They are predicted by their DC predictor instead.
constexpr int kUnusedSlot = 0;

}  // namespace nvc::train
