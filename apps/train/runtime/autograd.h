// libtorch's autograd, and how a fused kernel becomes one of its functions.
#pragma once

#include <functional>
#include <vector>

#include "apps/train/runtime/torch.h"

namespace nvc::train {

using Tensors = std::vector<Tensor>;

// Takes a contiguous gradient for each output, and gives one for each input; an undefined one means zero.
// It may capture the inputs, but not the outputs, which own it.
using Backward = std::function<Tensors(const Tensors& output_gradients)>;

// Tells autograd that kernels which it cannot see made `outputs` from `inputs`. An input may be undefined.
void record_function(const Tensors& inputs, const Tensors& outputs, Backward backward);

// Undefined for an input that the loss does not depend on.
[[nodiscard]] Tensors gradients_of(const Tensor& loss, const Tensors& inputs);

// The straight-through estimator: has the values of `rounded`, and the gradient of `exact`.
[[nodiscard]] inline Tensor straight_through(const Tensor& exact, const Tensor& rounded) {
  return rounded.detach() + (exact - exact.detach());
}

}  // namespace nvc::train
