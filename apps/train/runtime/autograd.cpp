#include "apps/train/runtime/autograd.h"

#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/functions/utils.h>

namespace nvc::train {
namespace {

class FusedBackward final : public torch::autograd::Node {
 public:
  FusedBackward(const Tensors& inputs, Backward backward)
      : Node(torch::autograd::collect_next_edges(inputs)), backward_(std::move(backward)) {}

  void release_variables() override { backward_ = nullptr; }

 private:
  Tensors apply(Tensors&& gradients) override {
    for (std::size_t i = 0; i < gradients.size(); ++i)
      gradients[i] = gradients[i].defined() ? gradients[i].contiguous() : input_metadata(i).zeros_like();
    return backward_(gradients);
  }

  Backward backward_;
};

}  // namespace

void record_function(const Tensors& inputs, const Tensors& outputs, Backward backward) {
  if (!torch::autograd::compute_requires_grad(at::TensorList(inputs))) return;
  torch::autograd::set_history(
      outputs, std::shared_ptr<torch::autograd::Node>(new FusedBackward(inputs, std::move(backward)),
                                                      torch::autograd::deleteNode));
}

Tensors gradients_of(const Tensor& loss, const Tensors& inputs) {
  // The fused kernels use this thread's queue.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return torch::autograd::grad({loss}, inputs, {}, /*retain_graph=*/false, /*create_graph=*/false,
                               /*allow_unused=*/true);
}

}  // namespace nvc::train
