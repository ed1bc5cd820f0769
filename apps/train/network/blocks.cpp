#include "apps/train/network/blocks.h"

namespace nvc::train {
namespace {

// Returns the filtered rows, and the input again, so that one kernel can add up both gradients.
Tensors filter(const Compute& compute, const Tensor& input, const Tensor& taps) {
  const Grid grid = grid_of(input);
  Tensors outputs{compute.empty({grid.rows(), grid.channels}, input.scalar_type()), input.detach()};
  compute.run(Filter{grid, data_of(taps), grid_of(outputs[0])});
  compute.run(RoundRows{grid_of(outputs[0]), {}, grid_of(outputs[0])});
  record_function({input, taps}, outputs, [&compute, grid, input, taps](const Tensors& from) {
    const Tensor gradient = at::empty_like(input);
    const Tensor tap_sums = compute.empty({FilterStrip::all_of(grid).rows(), taps.size(0)});
    compute.run(FilterBackward<false>{grid, data_of(taps), grid_of(from[0]), grid_of(from[1]),
                                      grid_of(gradient), grid_of(tap_sums)});
    return Tensors{gradient, compute.sum_rows(tap_sums)};
  });
  return outputs;
}

Tensor activate(const Compute& compute, const Tensor& product, const Tensor& bias, int groups) {
  Tensor hidden = at::empty_like(product);
  compute.run(Activate{grid_of(product), data_of(bias), groups, grid_of(hidden)});
  record_function({product, bias}, {hidden}, [&compute, product, bias](const Tensors& from) {
    const Tensor bias_sums = compute.empty({ceil_div(grid_of(product).rows(), kStrip), bias.size(0)});
    // In place: only the projection reads the hidden layer, so this gradient is nobody else's.
    compute.run(ActivateBackward{grid_of(product), data_of(bias), grid_of(from[0]), grid_of(bias_sums)});
    return Tensors{from[0], compute.sum_rows(bias_sums)};
  });
  return hidden;
}

// One function with its products, so that both shortcuts and their gradients cost no pass of their own.
// Tensors are [position, channel].
class HardDepthConv {
 public:
  HardDepthConv(const Compute& compute, const Grid& grid, BlockWeights weights)
      : compute_(compute), grid_(grid), weights_(std::move(weights)) {}

  void forward(const Tensor& input, Tensor output) {
    const at::NoGradGuard unrecorded;
    x_ = rows();
    filtered_ = rows();
    u_ = rows();
    hidden_ = rows(weights_.groups);
    compute_.run(RoundRows{grid_of(input), {}, grid_of(x_)});
    // With a ReLU.
    mixed_ = at::_addmm_activation(weights_.mix_in_bias.to(x_.scalar_type()), x_, weights_.mix_in.t());
    compute_.run(Filter{on_grid(mixed_), data_of(weights_.depthwise), grid_of(filtered_)});
    if (grid_.element == Element::kBf16 &&
        compute_.runner().try_run(DepthConvTail{tail_weights(), grid_of(input), grid_of(filtered_),
                                                grid_of(u_), grid_of(hidden_), grid_of(output)}))
      return;
    compute_.run(RoundRows{grid_of(filtered_), {}, grid_of(filtered_)});
    at::mm_out(output, filtered_, weights_.mix_out.t());
    compute_.run(RoundRows{grid_of(output), grid_of(input), grid_of(u_)});
    product_ = at::mm(u_, weights_.expand.t());
    compute_.run(ActivatePairs{grid_of(product_), data_of(weights_.bias), weights_.groups, grid_of(hidden_)});
    output.addmm_(hidden_, weights_.project.t());
  }

  // In the order of hard_depth_conv()'s inputs.
  [[nodiscard]] Tensors backward(const Tensor& by_output) const {
    const Tensor bias_sums = compute_.empty({ceil_div(grid_.rows(), kStrip), weights_.bias.size(0)});
    const auto [by_product, by_u] = tail_backward(by_output, bias_sums);
    const Tensor by_project = at::mm(by_output.t(), hidden_);
    const Tensor by_expand = at::mm(by_product.t(), u_);
    const Tensor by_mix_out = at::mm(by_u.t(), filtered_);
    const Tensor by_filtered = at::mm(by_u, weights_.mix_out);
    const Tensor by_mixed = rows();
    const std::int64_t taps = weights_.depthwise.size(0);
    const Tensor tap_sums = compute_.empty({FilterStrip::all_of(grid_).rows(), taps + grid_.channels});
    compute_.run(FilterBackward<true>{on_grid(mixed_),
                                      data_of(weights_.depthwise),
                                      grid_of(by_filtered),
                                      {},
                                      grid_of(by_mixed),
                                      grid_of(tap_sums)});
    const Tensor sums = compute_.sum_rows(tap_sums);
    return {by_u.addmm_(by_mixed, weights_.mix_in),
            at::mm(by_mixed.t(), x_),
            sums.slice(0, taps),
            sums.narrow(0, 0, taps),
            by_mix_out,
            by_expand,
            compute_.sum_rows(bias_sums),
            by_project};
  }

 private:
  [[nodiscard]] Tensor rows(int times = 1) const {
    return compute_.empty({grid_.rows(), row_offset(times, grid_.channels)}, weights_.expand.scalar_type());
  }

  [[nodiscard]] Grid on_grid(const Tensor& values) const {
    return grid_of(values.view({grid_.pictures, grid_.height, grid_.width, grid_.channels}));
  }

  [[nodiscard]] TailWeights tail_weights() const {
    return {data_of<Bf16>(weights_.mix_out), data_of<Bf16>(weights_.expand), data_of(weights_.bias),
            data_of<Bf16>(weights_.project), weights_.groups};
  }

  // The gradients of the expansion's product and of its input.
  [[nodiscard]] std::pair<Tensor, Tensor> tail_backward(const Tensor& by_output,
                                                        const Tensor& bias_sums) const {
    if (product_.defined()) {
      const Tensor by_hidden = at::mm(by_output, weights_.project);
      compute_.run(ActivatePairsBackward{grid_of(product_), data_of(weights_.bias), weights_.groups,
                                         grid_of(by_hidden), grid_of(bias_sums)});
      return {product_, at::addmm(by_output, product_, weights_.expand)};
    }
    std::pair gradients{rows(2 * weights_.groups), rows()};
    TORCH_CHECK(compute_.runner().try_run(
        DepthConvTailBackward{tail_weights(), grid_of(u_), grid_of(by_output), grid_of(gradients.first),
                              grid_of(gradients.second), grid_of(bias_sums)}));
    return gradients;
  }

  const Compute& compute_;
  Grid grid_;
  BlockWeights weights_;
  Tensor x_;
  Tensor mixed_;
  Tensor filtered_;
  Tensor u_;
  Tensor product_;  // undefined after the fused tail
  Tensor hidden_;
};

}  // namespace

Tensor block(const Compute& compute, const Tensor& input, const BlockWeights& weights) {
  const Tensors filtered = filter(compute, input, weights.depthwise);
  const Tensor hidden =
      activate(compute, at::mm(filtered[0], weights.expand.t()), weights.bias, weights.groups);
  return filtered[1] + at::mm(hidden, weights.project.t()).view(input.sizes());
}

Tensor hard_depth_conv(const Compute& compute, const Tensor& input, const BlockWeights& weights) {
  Tensor output = at::empty_like(input);
  HardDepthConv function(compute, grid_of(input), weights);
  function.forward(input.detach().flatten(0, 2), output.detach().flatten(0, 2));
  record_function({input, weights.mix_in, weights.mix_in_bias, weights.depthwise, weights.mix_out,
                   weights.expand, weights.bias, weights.project},
                  {output}, [function](const Tensors& from) {
                    Tensors gradients = function.backward(from[0].flatten(0, 2));
                    gradients[0] = gradients[0].view(from[0].sizes());
                    return gradients;
                  });
  return output;
}

}  // namespace nvc::train
