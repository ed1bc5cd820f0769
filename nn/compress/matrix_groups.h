// The int8 matrices of a layer that compression gives the same form.
#pragma once

#include "nn/model.h"

namespace nvc::ops {

struct MatrixGroup : Layer {
  enum class Kind {
    kLinear,
    kFeedForward,  // a block's expand and project, which have 2:4 kernels
    kMix,          // a hard DepthConv's mix_in and mix_out
  };

  Kind kind;
  std::vector<std::string> matrices;  // what the names of their arrays start with

  [[nodiscard]] std::int64_t weights(const Model& model) const;
  // Not for a linear layer, whose positions each use only the weights of their phase.
  [[nodiscard]] double block_multiply_adds(const Model& model, int width, int height) const;
};

// Only blocks and int8 linear layers have any.
[[nodiscard]] std::vector<MatrixGroup> matrix_groups(const Layer& layer);

}  // namespace nvc::ops
